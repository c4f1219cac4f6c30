package plan

import (
	"testing"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestCheckValue(t *testing.T) {
	for _, c := range []struct {
		parameter kudo.Parameter
		good, bad []string
	}{
		{kudo.Parameter{}, []string{"", "anything", "{"}, nil},
		{kudo.Parameter{Type: kudo.IntegerType}, []string{"", "-3", "9223372036854775807"}, []string{"1.0", "0x10", "1e6", "9223372036854775808"}},
		{kudo.Parameter{Type: kudo.NumberType}, []string{"1", "0.5", "1e+06"}, []string{"0,5", "1Gi"}},
		{kudo.Parameter{Type: kudo.BooleanType}, []string{"true", "False", "1"}, []string{"yes", "on"}},
		{kudo.Parameter{Type: kudo.ArrayType}, []string{"[]", "[a, b]", "- a\r\n- b\r\n", "null\n"}, []string{"a", "a: b", "[a"}},
		{kudo.Parameter{Type: kudo.MapType}, []string{"{}", "a: b", "null\n"}, []string{"a", "[a]"}},
		{kudo.Parameter{Enum: []string{"a", "b"}}, []string{"", "b"}, []string{"B", "c"}},
	} {
		for _, value := range c.good {
			if err := CheckValue(&c.parameter, value); err != nil {
				t.Errorf("%s %q: %v", c.parameter.Type, value, err)
			}
		}
		for _, value := range c.bad {
			if CheckValue(&c.parameter, value) == nil {
				t.Errorf("%s %q passed", c.parameter.Type, value)
			}
		}
	}
}
