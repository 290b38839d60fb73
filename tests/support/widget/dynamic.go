//go:build dynamic

// Like BMO from 0.14, this variant is linked dynamically and needs a file from its image.
package main

import (
	"log"
	"os"
)

//go:cgo_import_dynamic _ _ "libc.so.6"

func init() {
	plugin, err := os.ReadFile("/plugins/ironic-provisioner.so")
	if err != nil {
		log.Fatal(err)
	}
	log.Println("plugin:", string(plugin))
}
