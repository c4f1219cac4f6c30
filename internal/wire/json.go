// Package wire makes API clients that read JSON in one pass. client-go's own go over
// each watch event a dozen times, which was the largest part of the controller's CPU time.
package wire

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The API server has checked what it sends, and checks what it gets.
var options = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
	json.FormatNilMapAsNull(true), json.FormatNilSliceAsNull(true))

// Marshal encodes the content of an unstructured object, with its keys in any order.
func Marshal(content map[string]any) ([]byte, error) { return json.Marshal(content, options) }

// Unmarshal decodes the content of an unstructured object. Whole numbers become int64.
func Unmarshal(data []byte) (map[string]any, error) {
	var content object
	err := json.Unmarshal(data, &content, options)
	return content, err
}

type object map[string]any

// UnmarshalJSONFrom is called with a pooled decoder.
func (o *object) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := readValue(decoder)
	content, isObject := value.(map[string]any)
	if *o = content; err == nil && !isObject {
		return &json.SemanticError{}
	}
	return err
}

func readValue(decoder *jsontext.Decoder) (any, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return readFields(decoder)
	case '[':
		return readItems(decoder)
	case '"':
		return token.String(), nil
	case 't', 'f':
		return token.Bool(), nil
	case '0':
		text := token.String()
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return whole, nil
		}
		return strconv.ParseFloat(text, 64)
	}
	return nil, nil
}

func readFields(decoder *jsontext.Decoder) (map[string]any, error) {
	fields := map[string]any{}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return fields, err
		}
		name := token.String()
		if fields[name], err = readValue(decoder); err != nil {
			return nil, err
		}
	}
}

func readItems(decoder *jsontext.Decoder) ([]any, error) {
	items := []any{}
	for decoder.PeekKind() != ']' {
		item, err := readValue(decoder)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := decoder.ReadToken()
	return items, err
}

// typeOf reads apiVersion and kind. The API server sends them first, so it seldom reads more.
func typeOf(data []byte) (apiVersion, kind string, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), options)
	if _, err := decoder.ReadToken(); err != nil {
		return "", "", err
	}
	for (apiVersion == "" || kind == "") && decoder.PeekKind() == '"' {
		name, err := decoder.ReadToken()
		switch {
		case err != nil:
		case name.String() == "apiVersion":
			apiVersion, err = readString(decoder)
		case name.String() == "kind":
			kind, err = readString(decoder)
		default:
			err = decoder.SkipValue()
		}
		if err != nil {
			return "", "", err
		}
	}
	return apiVersion, kind, nil
}

// readString returns "" for a value of another type.
func readString(decoder *jsontext.Decoder) (string, error) {
	value, err := readValue(decoder)
	text, _ := value.(string)
	return text, err
}
