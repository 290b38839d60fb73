package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"regexp"
)

type object = map[string]any

type client struct {
	server, token string
	http          *http.Client
}

func connect(kubeconfig string) client {
	text, err := os.ReadFile(kubeconfig)
	if err != nil {
		log.Fatal(err)
	}
	field := func(name string) string {
		return string(regexp.MustCompile(name + `: (\S+)`).FindSubmatch(text)[1])
	}
	authority, _ := base64.StdEncoding.DecodeString(field("certificate-authority-data"))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	return client{field("server"), field("token"), &http.Client{Transport: transport}}
}

// call returns the HTTP status, or 0 if there was no answer.
func (c client) call(method, path string, body, answer any) int {
	encoded, _ := json.Marshal(body)
	request, _ := http.NewRequest(method, c.server+path, bytes.NewReader(encoded))
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/merge-patch+json")
	response, err := c.http.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_ = json.NewDecoder(response.Body).Decode(answer)
	return response.StatusCode
}
