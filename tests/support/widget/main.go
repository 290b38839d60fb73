// A small controller with the command line of Metal3's. It marks every Widget, and serves Widgets' webhooks.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const greeting = "hello from the widget controller"

func main() {
	group := flag.String("group", "", "API group of the Widgets")
	webhookPort := flag.Int("webhook-port", 9443, "")
	health := flag.String("health-addr", ":9440", "")
	certificates := flag.String("webhook-cert-dir", filepath.Join(os.TempDir(), "k8s-webhook-server/serving-certs"), "")
	for _, accepted := range []string{"metrics-addr", "diagnostics-address", "feature-gates"} {
		flag.String(accepted, "", "")
	}
	flag.Parse()
	log.Println(greeting)
	log.Println("arguments:", os.Args[1:])
	log.Println("environment:", os.Environ())

	api := connect(os.Getenv("KUBECONFIG"))
	log.Println("listing Secrets:", api.call("GET", "/api/v1/secrets", nil, nil))

	go func() {
		certificate, key := filepath.Join(*certificates, "tls.crt"), filepath.Join(*certificates, "tls.key")
		log.Fatal(http.ListenAndServeTLS(fmt.Sprintf("127.0.0.1:%d", *webhookPort), certificate, key, webhooks()))
	}()
	go func() {
		http.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
		log.Fatal(http.ListenAndServe(*health, nil))
	}()
	for range time.Tick(500 * time.Millisecond) {
		reconcile(api, "/apis/"+*group+"/v2")
	}
}

func reconcile(api client, prefix string) {
	var list struct {
		Items []struct {
			Metadata struct{ Name, Namespace string }
			Status   struct{ Greeting string }
		}
	}
	api.call("GET", prefix+"/widgets", nil, &list)
	for _, widget := range list.Items {
		if widget.Status.Greeting != greeting {
			path := fmt.Sprintf("%s/namespaces/%s/widgets/%s/status", prefix, widget.Metadata.Namespace, widget.Metadata.Name)
			api.call("PATCH", path, object{"status": object{"greeting": greeting}}, nil)
		}
	}
}
