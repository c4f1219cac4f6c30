package sandbox

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// MaxOnceBytes bounds the keys and values of `once`, which must fit in one Secret.
const MaxOnceBytes = 512 << 10

// A stored certificate is certificateHeader, its PEM, keyHeader and its key's PEM.
// PEM readers skip both lines.
const (
	certificateHeader = "# planwright.dev/certificate\n"
	keyHeader         = "# planwright.dev/key\n"
)

var (
	errNoOnce    = errors.New("once is not available here: its values are secret, and this text is not")
	errOnceKey   = errors.New("the key must be 1 to 253 letters, digits, '-', '_' or '.', and must not be '.' or start with '..'")
	errOnceValue = errors.New("the value must be text, a number, a boolean or a certificate; pass a list or a dict through toJson")
	errOnceSize  = fmt.Errorf("%w: more than %d KiB of once values", ErrLimit, MaxOnceBytes>>10)
)

// Once holds the values of `once KEY VALUE`, which returns the first value that a key was given.
type Once struct {
	// Stored holds the values of earlier sessions. It is not modified.
	Stored map[string]string
	// New receives the values that were not in Stored.
	New map[string]string

	bytes int
}

func (o *Once) get(key string) (string, bool) {
	if text, ok := o.Stored[key]; ok {
		return text, true
	}
	text, ok := o.New[key]
	return text, ok
}

func (o *Once) put(key, text string) error {
	if o.New == nil {
		o.New = map[string]string{}
		for key, text := range o.Stored {
			o.bytes += len(key) + len(text)
		}
	}
	if o.bytes += len(key) + len(text); o.bytes > MaxOnceBytes {
		return errOnceSize
	}
	o.New[key] = text
	return nil
}

// recall returns the key's value. If that is empty, remember is called next.
func (e *execution) recall(key string) (any, error) {
	if e.Once == nil {
		return nil, errNoOnce
	}
	if len(key) > validation.DNS1123SubdomainMaxLength || len(validation.IsConfigMapKey(key)) > 0 {
		return nil, errOnceKey
	}
	text, _ := e.Once.get(key)
	if text == "" {
		e.pendingKeys = append(e.pendingKeys, key)
	}
	return decodeOnce(text), e.spend(callSteps + len(key))
}

// remember gives the pending key its value, unless it has one.
func (e *execution) remember(value any) (any, error) {
	last := len(e.pendingKeys) - 1
	key := e.pendingKeys[last]
	e.pendingKeys = e.pendingKeys[:last]
	if text, ok := e.Once.get(key); ok {
		return decodeOnce(text), nil
	}
	text, err := encodeOnce(reflect.ValueOf(value))
	if err != nil {
		return nil, err
	}
	return decodeOnce(text), e.Once.put(key, text)
}

// certificateType is what genCA returns and genSignedCert takes. Sprig does not export it.
func certificateType() reflect.Type {
	return reflect.TypeOf(library()["genCA"]).Out(0)
}

func encodeOnce(v reflect.Value) (string, error) {
	switch {
	case v.Kind() == reflect.String, v.Kind() == reflect.Bool, v.CanInt(), v.CanUint(), v.CanFloat():
		return fmt.Sprint(v.Interface()), nil
	case v.IsValid() && v.Type() == certificateType():
		return certificateHeader + v.FieldByName("Cert").String() + keyHeader + v.FieldByName("Key").String(), nil
	default:
		return "", errOnceValue
	}
}

func decodeOnce(text string) any {
	pair, ok := strings.CutPrefix(text, certificateHeader)
	if !ok {
		return text
	}
	cert, key, _ := strings.Cut(pair, keyHeader)
	v := reflect.New(certificateType()).Elem()
	v.FieldByName("Cert").SetString(cert)
	v.FieldByName("Key").SetString(key)
	return v.Interface()
}
