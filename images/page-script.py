"""For the contracts: fetch the first script of the page at a URL, and print its content type."""

import re
import sys
from urllib.parse import urljoin
from urllib.request import urlopen


def main(page_url: str) -> None:
    with urlopen(page_url) as page:
        html = page.read().decode()

    scripts = re.findall(r'<script[^>]* src="([^"]+)"', html)
    with urlopen(urljoin(page_url, scripts[0])) as script:
        print(script.headers["Content-Type"])


if __name__ == "__main__":
    main(sys.argv[1])
