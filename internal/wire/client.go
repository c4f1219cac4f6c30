package wire

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
	"planwright.dev/planwright/pkg/generated/clientset/versioned/scheme"
	kudoclient "planwright.dev/planwright/pkg/generated/clientset/versioned/typed/kudo/v1beta1"
)

// NewDynamic is dynamic.NewForConfigAndClient.
func NewDynamic(config *rest.Config, connection *http.Client) (dynamic.Interface, error) {
	config = dynamic.ConfigFor(config)
	config.NegotiatedSerializer = negotiate(config.NegotiatedSerializer, func(schema.GroupVersionKind) (runtime.Object, error) {
		return &unstructured.Unstructured{}, nil
	})
	client, err := rest.UnversionedRESTClientForConfigAndClient(config, connection)
	return dynamic.New(client), err
}

// NewClientset is versioned.NewForConfigAndClient.
func NewClientset(config *rest.Config, connection *http.Client) (versioned.Interface, error) {
	all, err := versioned.NewForConfigAndClient(config, connection)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", new(kudo.SchemeGroupVersion)
	config.NegotiatedSerializer = negotiate(scheme.Codecs.WithoutConversion(), scheme.Scheme.New)
	client, err := rest.RESTClientForConfigAndClient(config, connection)
	return clientset{all, kudoclient.New(client)}, err
}

type clientset struct {
	versioned.Interface
	kudo kudoclient.KudoV1beta1Interface
}

func (c clientset) KudoV1beta1() kudoclient.KudoV1beta1Interface { return c.kudo }

// negotiated replaces the reading of JSON in a client's serializers.
type negotiated struct {
	runtime.NegotiatedSerializer
	types []runtime.SerializerInfo
}

func (n negotiated) SupportedMediaTypes() []runtime.SerializerInfo { return n.types }

func negotiate(standard runtime.NegotiatedSerializer, create func(schema.GroupVersionKind) (runtime.Object, error)) negotiated {
	types := slices.Clone(standard.SupportedMediaTypes())
	for i, info := range types {
		if info.MediaType == runtime.ContentTypeJSON {
			types[i].Serializer = serializer{info.Serializer, create}
			types[i].StreamSerializer = &runtime.StreamSerializerInfo{
				EncodesAsText: true, Serializer: types[i].Serializer, Framer: framer{info.StreamSerializer.Framer},
			}
		}
	}
	return negotiated{standard, types}
}

type serializer struct {
	runtime.Serializer
	create func(schema.GroupVersionKind) (runtime.Object, error)
}

func (s serializer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if event, ok := into.(*metav1.WatchEvent); ok {
		return event, defaults, json.Unmarshal(data, event, options)
	}
	apiVersion, kind, err := typeOf(data)
	// An error's Status, and whatever is no object at all, is rare and has rules of its own.
	if _, isList := into.(*unstructured.UnstructuredList); err != nil || kind == "" || kind == "Status" || isList {
		return s.Serializer.Decode(data, defaults, into)
	}
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	if into == nil {
		if into, err = s.create(gvk); err != nil {
			return nil, &gvk, err
		}
	}
	if u, ok := into.(*unstructured.Unstructured); ok {
		u.Object, err = Unmarshal(data)
	} else {
		err = json.Unmarshal(data, into, options)
	}
	return into, &gvk, err
}

type framer struct{ runtime.Framer }

func (framer) NewFrameReader(stream io.ReadCloser) io.ReadCloser {
	return &frameReader{Closer: stream, decoder: jsontext.NewDecoder(stream, options)}
}

// frameReader reads one JSON value at a time, and reports io.ErrShortBuffer until all of it is read.
type frameReader struct {
	io.Closer
	decoder *jsontext.Decoder
	unread  []byte
}

func (r *frameReader) Read(buffer []byte) (n int, err error) {
	if len(r.unread) == 0 {
		if r.unread, err = r.decoder.ReadValue(); err != nil {
			// A watch compares errors with == to tell a closed connection from a fault.
			return 0, cmp.Or(errors.Unwrap(err), err)
		}
	}
	n = copy(buffer, r.unread)
	if r.unread = r.unread[n:]; len(r.unread) > 0 {
		return n, io.ErrShortBuffer
	}
	return n, nil
}
