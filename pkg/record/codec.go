package record

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"sync"

	"k8s.io/apimachinery/pkg/util/json"
)

// maxDecodedBytes is far above what a render may produce. It bounds the CLI, which
// cannot check a signature before it decompresses.
const maxDecodedBytes = 512 << 20

// A compressor's tables take a megabyte, and a usual record a few kilobytes.
var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is a valid one.
	return writer
}}

var decompressors = sync.Pool{New: func() any { return new(gzip.Reader) }}

func encode(r *Record) ([]byte, error) {
	var content bytes.Buffer
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&content)
	if err := json.NewEncoder(writer).Encode(r); err != nil {
		return nil, fmt.Errorf("encoding the record: %w", err)
	}
	if err := writer.Close(); err != nil {
		return nil, fmt.Errorf("compressing the record: %w", err)
	}
	return content.Bytes(), nil
}

func decode(s sealed) (*Record, error) {
	if s.format != format {
		return nil, fmt.Errorf("the record has format %q, and this release reads format %s; use a newer release", s.format, format)
	}
	reader := decompressors.Get().(*gzip.Reader)
	defer decompressors.Put(reader)
	if err := reader.Reset(bytes.NewReader(s.content)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLost, err)
	}
	text, err := io.ReadAll(io.LimitReader(reader, maxDecodedBytes))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLost, err)
	}
	r := &Record{}
	// This decoder keeps whole numbers int64, as unstructured objects need.
	if err := json.Unmarshal(text, r); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLost, err)
	}
	return r, nil
}
