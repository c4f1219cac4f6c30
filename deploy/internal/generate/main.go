// Command generate writes the install manifest to the file that its argument names.
package main

import (
	"log"
	"os"

	"planwright.dev/planwright/deploy"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FILE")
	}
	manifest, err := deploy.InstallYAML()
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(os.Args[1], manifest, 0o644); err != nil {
		log.Fatal(err)
	}
}
