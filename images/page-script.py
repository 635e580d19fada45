"""For the contracts: fetch the first script of the page at a URL, and print its content type."""

import re
import sys
from urllib.parse import urljoin
from urllib.request import urlopen

page = sys.argv[1]
script = re.findall(r'<script[^>]* src="([^"]+)"', urlopen(page).read().decode())[0]
print(urlopen(urljoin(page, script)).headers["Content-Type"])
