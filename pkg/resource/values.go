package resource

import (
	"fmt"
	"strconv"

	apiresource "k8s.io/apimachinery/pkg/api/resource"
)

// text spells a scalar as a person would type it.
func text(scalar any) string {
	switch v := scalar.(type) {
	case string:
		return v
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(scalar)
}

func asQuantity(scalar any) (apiresource.Quantity, bool) {
	quantity, err := apiresource.ParseQuantity(text(scalar))
	return quantity, err == nil
}

// isHollow reports whether the value is absent, or a map or list with nothing in it.
func isHollow(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return value == nil
}

// isZero reports whether omitempty could make the value vanish.
func isZero(value any) bool {
	switch value.(type) {
	case map[string]any, []any, nil:
		return isHollow(value)
	}
	return value == "" || value == false || value == int64(0) || value == float64(0)
}
