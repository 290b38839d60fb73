package main

import (
	"encoding/json"
	"net/http"
	"strings"
)

type request struct {
	UID               string
	Object            struct{ Spec object }
	Objects           []object
	DesiredAPIVersion string
}

func webhooks() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/validate", review(validate))
	mux.Handle("/mutate", review(mutate))
	mux.Handle("/convert", review(convert))
	return mux
}

func validate(asked request) object {
	count, _ := asked.Object.Spec["count"].(float64)
	return object{"allowed": count >= 0, "status": object{"message": "a count cannot be negative"}}
}

func mutate(request) object {
	patch := []byte(`[{"op": "add", "path": "/spec/colour", "value": "blue"}]`)
	return object{"allowed": true, "patchType": "JSONPatch", "patch": patch}
}

// What v1 calls size, v2 calls count.
func convert(asked request) object {
	from, to := "count", "size"
	if strings.HasSuffix(asked.DesiredAPIVersion, "/v2") {
		from, to = to, from
	}
	for _, widget := range asked.Objects {
		widget["apiVersion"] = asked.DesiredAPIVersion
		if spec, ok := widget["spec"].(object); ok && spec[from] != nil {
			spec[to] = spec[from]
			delete(spec, from)
		}
	}
	return object{"convertedObjects": asked.Objects, "result": object{"status": "Success"}}
}

func review(answer func(request) object) http.HandlerFunc {
	return func(writer http.ResponseWriter, incoming *http.Request) {
		var body struct {
			APIVersion, Kind string
			Request          request
		}
		_ = json.NewDecoder(incoming.Body).Decode(&body)
		response := answer(body.Request)
		response["uid"] = body.Request.UID
		writer.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(writer).Encode(object{"apiVersion": body.APIVersion, "kind": body.Kind, "response": response})
	}
}
