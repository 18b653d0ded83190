// Browser stands in for a person who agrees at once: it follows the URL that it is given.
package main

import (
	"log"
	"net/http"
	"os"
)

func main() {
	response, err := http.Get(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	response.Body.Close()
}
