package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PageSize is how many objects a verb asks for at a time when a list may be long.
const PageSize = 1000

const acceptTable = "application/json;as=Table;v=v1;g=meta.k8s.io"

// Query selects objects of one of KUDO's kinds.
type Query struct {
	// Resource is the kind's plural.
	Resource string
	// Namespace is blank for all.
	Namespace string
	// Name asks for one object, which must exist.
	Name     string
	Selector string
}

// Table is what the server prints for a query: the columns that the CRD declares.
type Table struct {
	Columns []metav1.TableColumnDefinition `json:"columnDefinitions"`
	Rows    []Row                          `json:"rows"`
}

// Row is one object of a Table. It has a namespace only if the query had none.
type Row struct {
	Cells  []any `json:"cells"`
	Object struct {
		Metadata struct {
			Namespace string `json:"namespace"`
		} `json:"metadata"`
	} `json:"object"`
}

// Name is the object's name, which the server puts first.
func (r Row) Name() string { return r.Cell(0) }

// Cell returns a column's text, which is blank where the object has no value.
func (r Row) Cell(column int) string {
	if column >= len(r.Cells) || r.Cells[column] == nil {
		return ""
	}
	return fmt.Sprint(r.Cells[column])
}

type page struct {
	Table
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
}

// Table has the server reduce each object to a row, a small fraction of an Instance with its status.
func (s *Session) Table(ctx context.Context, q Query) (Table, error) {
	var table Table
	for p, err := range s.pages(ctx, q, true) {
		if err != nil {
			return Table{}, err
		}
		table.Columns, table.Rows = p.Columns, append(table.Rows, p.Rows...)
	}
	return table, nil
}

// Objects yields the objects as the server sent them, a page at a time.
func (s *Session) Objects(ctx context.Context, q Query) iter.Seq2[[]json.RawMessage, error] {
	return func(yield func([]json.RawMessage, error) bool) {
		for p, err := range s.pages(ctx, q, false) {
			if !yield(p.Items, err) {
				return
			}
		}
	}
}

func (s *Session) pages(ctx context.Context, q Query, asTable bool) iter.Seq2[page, error] {
	return func(yield func(page, error) bool) {
		for next := ""; ; {
			p, err := s.page(ctx, q, asTable, next)
			if next = p.Metadata.Continue; !yield(p, err) || err != nil || next == "" {
				return
			}
		}
	}
}

func (s *Session) page(ctx context.Context, q Query, asTable bool, from string) (page, error) {
	request := s.Kudo.KudoV1beta1().RESTClient().Get().NamespaceIfScoped(q.Namespace, q.Namespace != "").Resource(q.Resource)
	if q.Name != "" {
		request.Name(q.Name)
	} else {
		request.Param("limit", strconv.Itoa(PageSize)).Param("continue", from).Param("labelSelector", q.Selector)
	}
	if asTable {
		request.SetHeader("Accept", acceptTable)
		if q.Namespace != "" {
			request.Param("includeObject", string(metav1.IncludeNone))
		}
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return page{}, err
	}
	body, _ := result.Raw() // Its error is the one above, without the server's message.
	if q.Name != "" && !asTable {
		return page{Items: []json.RawMessage{body}}, nil
	}
	var p page
	if err := json.Unmarshal(body, &p); err != nil {
		return page{}, fmt.Errorf("reading the list of %s: %w", q.Resource, err)
	}
	return p, nil
}
