package packages

import (
	"slices"
	"strings"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/params"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/yamldoc"
)

// ParameterTypes lists the types that a parameter may have.
var ParameterTypes = []kudo.ParameterType{kudo.StringType, kudo.IntegerType, kudo.NumberType, kudo.BooleanType, kudo.ArrayType, kudo.MapType}

func (v *verifier) checkParameters() {
	declared := map[string]string{}
	for i := range v.spec.Parameters {
		p, at := &v.spec.Parameters[i], v.parameter(i)
		switch earlier, seen := declared[strings.ToLower(p.Name)]; {
		case p.Name == "":
			v.addf(fault, ParamsFile, at.Line, "a parameter has no name")
		case seen:
			v.addf(fault, ParamsFile, at.Line, "parameter %q has a duplicate, %q", p.Name, earlier)
		case strings.ContainsAny(p.Name, ";,="):
			v.addf(fault, ParamsFile, at.Line, "parameter %q contains one of the invalid characters ; , =", p.Name)
		}
		declared[strings.ToLower(p.Name)] = p.Name
		if p.Type != "" && !slices.Contains(ParameterTypes, p.Type) {
			v.addf(notice, ParamsFile, at.Key("type").Line, "parameter %q has the unknown type %q and is read as a string; the types are %v", p.Name, p.Type, ParameterTypes)
		}
		if p.IsImmutable() && !p.IsRequired() && p.Default == nil {
			v.addf(fault, ParamsFile, at.Key("immutable").Line, "parameter %q is immutable, so it must be required or have a default", p.Name)
		}
		v.checkEnum(p, at.Key("enum"))
		v.checkDefault(p, at.Key("default"))
	}
}

func (v *verifier) checkEnum(p *kudo.Parameter, at yamldoc.Place) {
	if !yamldoc.IsNull(at.Node) && len(p.Enum) == 0 {
		v.addf(fault, ParamsFile, at.Line, "parameter %q is an enum but has no allowed values", p.Name)
	}
	anyOfType := &kudo.Parameter{Name: p.Name, Type: p.Type}
	for i, choice := range p.Enum {
		if err := plan.CheckValue(anyOfType, choice); err != nil {
			v.addf(fault, ParamsFile, at.Index(i).Line, "invalid enum value: %v", err)
		}
	}
}

func (v *verifier) checkDefault(p *kudo.Parameter, at yamldoc.Place) {
	if yamldoc.IsNull(at.Node) {
		return
	}
	if err := plan.CheckValue(p, *p.Default); err != nil {
		v.addf(fault, ParamsFile, at.Line, "invalid default: %v", err)
	}
	switch {
	case isStructured(p.Type):
		for _, surprise := range params.Surprises(at.Node) {
			v.addf(notice, ParamsFile, surprise.Line, "parameter %q: %s", p.Name, surprise.Message)
		}
	case len(at.Node.Content) > 0:
		v.addf(notice, ParamsFile, at.Line, "parameter %q has a list or a map as its default, which templates see as text; set its type to array or map", p.Name)
	case p.Type == "" && yamldoc.IsPlain(at.Node) && params.IsLooseBool(*p.Default):
		v.addf(notice, ParamsFile, at.Line, "parameter %q defaults to the text %q, which KUDO read as a boolean; set its type to boolean or string", p.Name, *p.Default)
	}
}

func (v *verifier) checkGroups() {
	defined := map[string]bool{}
	for i, group := range v.Groups {
		line := v.paramsTop.Key("groups").Index(i).Line
		if strings.Contains(group.Name, "/") {
			v.addf(fault, ParamsFile, line, "parameter group %q contains the invalid character /", group.Name)
		}
		if defined[group.Name] {
			v.addf(fault, ParamsFile, line, "parameter group %q is duplicated", group.Name)
		}
		defined[group.Name] = true
	}
	for i, p := range v.spec.Parameters {
		shown := v.Presentation[p.Name]
		if shown.Group != "" && !defined[shown.Group] {
			v.addf(fault, ParamsFile, v.parameter(i).Key("group").Line, "parameter %q has the group %q, which is not defined under groups", p.Name, shown.Group)
		}
		if shown.Advanced && p.IsRequired() && p.Default == nil {
			v.addf(fault, ParamsFile, v.parameter(i).Key("advanced").Line, "parameter %q is advanced, so it must be optional or have a default", p.Name)
		}
	}
}
