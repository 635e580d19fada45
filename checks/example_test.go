package checks_test

import (
	"context"
	"fmt"
	"log"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/layerproof/layerproof/checks"
)

// The contract is:
//
//	version: 1
//	checks:
//	  - content: /app/VERSION
//	    equals: ${{ VERSION }}
//	  - absent: /root/.npmrc
func Example() {
	contract, err := checks.Load("testdata/contract.yaml", map[string]string{"VERSION": "1.2.0"})
	if err != nil {
		log.Fatal(err)
	}

	// Any v1.Image will do, such as one from crane.Pull or from ko.
	img, err := crane.Image(map[string][]byte{
		"app/VERSION": []byte("1.2.0\n"),
		"root/.npmrc": []byte("fund=false\n"),
	})
	if err != nil {
		log.Fatal(err)
	}

	result, err := contract.Check(context.Background(), img)
	if result == nil {
		log.Fatal(err)
	}
	for _, check := range result.Checks {
		fmt.Println(check.Status, check.Name)
	}
	fmt.Println(err)

	// Output:
	// pass content /app/VERSION
	// fail absent /root/.npmrc
	// testdata/contract.yaml:5: absent /root/.npmrc: fail
	//   /root/.npmrc: expected nothing in any layer, found a file of 11 B
	//     put there by layer 1
}
