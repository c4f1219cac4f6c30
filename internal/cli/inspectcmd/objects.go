package inspectcmd

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"runtime"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/output"
)

// framing is the text around and between the objects of a listing.
type framing struct{ empty, open, between, close, indent string }

var (
	oneJSON       = framing{close: "\n"}
	jsonArray     = framing{empty: "[]\n", open: "[\n  ", between: ",\n  ", close: "\n]\n", indent: "  "}
	yamlDocuments = framing{between: "---\n"}
)

// printObjects prints each page as it arrives, so memory does not grow with the listing.
func printObjects(ctx context.Context, s *cluster.Session, queries []cluster.Query, format output.Format) error {
	frame := jsonArray
	if format == output.YAML {
		frame = yamlDocuments
	} else if len(queries) == 1 && queries[0].Name != "" {
		frame = oneJSON
	}
	// The buffer keeps its first error for Flush.
	out := bufio.NewWriter(s.Env.Out)
	before, end := frame.open, frame.empty
	for _, query := range queries {
		for objects, err := range s.Objects(ctx, query) {
			if err != nil {
				return err
			}
			texts, err := encodeAll(objects, format, frame.indent)
			if err != nil {
				return err
			}
			for _, text := range texts {
				_, _ = out.WriteString(before)
				_, _ = out.Write(text)
				before, end = frame.between, frame.close
			}
		}
	}
	_, _ = out.WriteString(end)
	return out.Flush()
}

func encodeAll(objects []json.RawMessage, format output.Format, indent string) ([][]byte, error) {
	texts := make([][]byte, len(objects))
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i, object := range objects {
		work.Go(func() (err error) {
			texts[i], err = encode(object, format, indent)
			return err
		})
	}
	return texts, work.Wait()
}

// encode leaves out the managed fields, as kubectl does. It decodes no more than that takes.
func encode(raw json.RawMessage, format output.Format, indent string) ([]byte, error) {
	var object struct {
		APIVersion string                     `json:"apiVersion"`
		Kind       string                     `json:"kind"`
		Metadata   map[string]json.RawMessage `json:"metadata"`
		Spec       json.RawMessage            `json:"spec,omitempty"`
		Status     json.RawMessage            `json:"status,omitempty"`
	}
	if err := json.Unmarshal(raw, &object); err != nil {
		return nil, err
	}
	delete(object.Metadata, "managedFields")
	if format == output.YAML {
		return yaml.Marshal(object)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(indent, "  ")
	err := encoder.Encode(object)
	return bytes.TrimSpace(text.Bytes()), err
}
