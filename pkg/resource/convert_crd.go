package resource

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"planwright.dev/planwright/internal/nested"
)

const (
	preserveUnknown = "x-kubernetes-preserve-unknown-fields"
	intOrString     = "x-kubernetes-int-or-string"
	embedded        = "x-kubernetes-embedded-resource"
)

func convertCRD(c *conversion) {
	spec := nested.EnsureMap(c.obj, "spec")
	setDefault(spec, "scope", "Namespaced")
	if !isZero(spec["version"]) {
		setDefault(spec, "versions", []any{map[string]any{"name": spec["version"], "served": true, "storage": true}})
	}
	if isHollow(spec["versions"]) {
		c.err = errors.New("it has neither spec.version nor spec.versions")
		return
	}

	schemas := &schemaConversion{preserve: spec["preserveUnknownFields"] != false}
	for _, version := range nested.Maps(spec, "versions") {
		setDefault(version, "served", false)
		setDefault(version, "storage", false)
		for shared, own := range map[string]string{
			"validation": "schema", "subresources": "subresources", "additionalPrinterColumns": "additionalPrinterColumns",
		} {
			if !isHollow(spec[shared]) {
				setDefault(version, own, nested.Clone(spec[shared]))
			}
		}
		for _, column := range nested.Maps(version, "additionalPrinterColumns") {
			move(column, "JSONPath", column, "jsonPath")
		}
		schemas.root(nested.EnsureMap(version, "schema", "openAPIV3Schema"))
	}
	for _, field := range []string{"version", "validation", "subresources", "additionalPrinterColumns", "preserveUnknownFields"} {
		delete(spec, field)
	}
	if loosened := spell(schemas.loosened); len(loosened) > 0 {
		c.warn("%d schema rules have no structural form and are not enforced, the first at %s", len(loosened), loosened[0])
	}

	if conversion := nested.Map(spec, "conversion"); conversion["strategy"] == "Webhook" {
		setDefault(conversion, "conversionReviewVersions", []any{"v1beta1"})
		move(conversion, "conversionReviewVersions", conversion, "webhook", "conversionReviewVersions")
		move(conversion, "webhookClientConfig", conversion, "webhook", "clientConfig")
	} else {
		delete(conversion, "conversionReviewVersions")
	}
	if group := "." + nested.String(spec, "group"); strings.HasSuffix(group, ".k8s.io") || strings.HasSuffix(group, ".kubernetes.io") {
		setDefault(nested.EnsureMap(c.obj, "metadata", "annotations"), "api-approved.kubernetes.io", "unapproved, converted from "+c.from)
	}
}

// A schemaConversion makes a schema structural, as apiextensions/v1 demands. It
// may accept more objects afterwards, and stores every field that it stored before.
type schemaConversion struct {
	// preserve is the old default: fields that the schema does not know are kept, at any depth.
	preserve bool
	// loosened lists the rules that had to go.
	loosened []path
}

func (s *schemaConversion) drop(node map[string]any, keyword string, at path) {
	if !isZero(node[keyword]) {
		s.loosened = append(s.loosened, at.with(step{field: keyword}))
	}
	delete(node, keyword)
}

func (s *schemaConversion) root(node map[string]any) {
	if len(node) == 0 {
		node[preserveUnknown] = true
	}
	node["type"] = "object"
	delete(node, "nullable")
	s.drop(node, "additionalProperties", nil)
	s.node(node, nil)

	properties := nested.Map(node, "properties")
	for _, field := range []string{"apiVersion", "kind"} {
		if property := nested.Map(properties, field); property != nil {
			property["type"] = "string"
			delete(property, preserveUnknown)
		}
	}
	// Of metadata, only the name may be restricted.
	if old := nested.Map(properties, "metadata"); old != nil {
		metadata := map[string]any{"type": "object"}
		for _, field := range []string{"name", "generateName"} {
			move(nested.Map(old, "properties"), field, metadata, "properties", field)
		}
		s.drop(old, "properties", fieldPath("metadata"))
		properties["metadata"] = metadata
	}
}

func (s *schemaConversion) node(node map[string]any, at path) {
	for _, keyword := range []string{"$ref", "$schema", "id", "definitions", "dependencies", "patternProperties", "additionalItems", "uniqueItems"} {
		s.drop(node, keyword, at)
	}
	if nested.AsMap(node["items"]) == nil {
		s.drop(node, "items", at)
	}
	if !isHollow(node["properties"]) || node["additionalProperties"] == false {
		s.drop(node, "additionalProperties", at)
	}
	s.junctors(node, at)
	s.setType(node)

	properties := nested.Map(node, "properties")
	for field := range properties {
		s.node(nested.EnsureMap(properties, field), at.with(step{field: field}))
	}
	for _, keyword := range []string{"items", "additionalProperties"} {
		if child := nested.Map(node, keyword); child != nil {
			s.node(child, at)
		}
	}
	// The keys of a list must now be required or have a default.
	optional := func(key any) bool {
		return !slices.Contains(nested.AsList(nested.Value(node, "items", "required")), any(text(key))) &&
			nested.Value(node, "items", "properties", text(key), "default") == nil
	}
	if slices.ContainsFunc(nested.AsList(node["x-kubernetes-list-map-keys"]), optional) {
		s.drop(node, "x-kubernetes-list-map-keys", at)
		delete(node, "x-kubernetes-list-type")
	}
}

// setType gives a node the type that it implies, or lets it hold anything.
func (s *schemaConversion) setType(node map[string]any) {
	switch {
	case node[intOrString] == true:
		delete(node, "type")
		return
	case !isZero(node["type"]):
	case node["properties"] != nil || node["additionalProperties"] != nil || node[embedded] == true:
		node["type"] = "object"
	case node["items"] != nil:
		node["type"] = "array"
	default:
		node[preserveUnknown] = true
	}
	if node["type"] == "array" {
		nested.EnsureMap(node, "items")
	}
	if node["type"] == "object" && s.preserve && nested.AsMap(node["additionalProperties"]) == nil {
		delete(node, "additionalProperties")
		node[preserveUnknown] = true
	}
}

var junctorKeywords = []string{"allOf", "anyOf", "oneOf", "not"}

// branches returns the schemas under one of junctorKeywords.
func branches(node map[string]any, keyword string) []map[string]any {
	if branch := nested.Map(node, keyword); branch != nil {
		return []map[string]any{branch}
	}
	return nested.Maps(node, keyword)
}

// junctors keeps those of a node's junctors that only restrict values, and
// declares the fields that they mention in the node itself.
func (s *schemaConversion) junctors(node map[string]any, at path) {
	for _, keyword := range junctorKeywords {
		all := branches(node, keyword)
		switch {
		case len(all) == 0:
		case isIntOrString(all) && keyword != "allOf" && isZero(node["type"]):
			delete(node, keyword)
			node[intOrString] = true
		case slices.ContainsFunc(all, func(branch map[string]any) bool { return !restrictsValuesOnly(branch, node) }):
			s.drop(node, keyword, at)
		default:
			for _, branch := range all {
				declare(branch, node)
			}
		}
	}
}

func isIntOrString(branches []map[string]any) bool {
	types := map[string]bool{}
	for _, branch := range branches {
		types[nested.String(branch, "type")] = true
	}
	return maps.Equal(types, map[string]bool{"integer": true, "string": true})
}

// restrictsValuesOnly reports whether a branch is allowed in a structural
// schema, once it is rid of its prose and of types that repeat the node's.
func restrictsValuesOnly(branch, node map[string]any) bool {
	delete(branch, "description")
	delete(branch, "title")
	if nested.String(branch, "type") == nested.String(node, "type") {
		delete(branch, "type")
	}
	allowed := true
	for keyword := range branch {
		switch {
		case keyword == "type" || keyword == "default" || keyword == "additionalProperties" || keyword == "nullable" ||
			keyword == "$ref" || strings.HasPrefix(keyword, "x-kubernetes-"):
			allowed = false
		case keyword == "items":
			allowed = allowed && restrictsValuesOnly(nested.Map(branch, keyword), nested.Map(node, keyword))
		case keyword == "properties":
			for field, child := range nested.Map(branch, keyword) {
				allowed = allowed && field != "metadata" && restrictsValuesOnly(nested.AsMap(child), nested.Map(node, keyword, field))
			}
		case slices.Contains(junctorKeywords, keyword):
			for _, inner := range branches(branch, keyword) {
				allowed = allowed && restrictsValuesOnly(inner, node)
			}
		}
	}
	return allowed
}

func declare(branch, node map[string]any) {
	for field, child := range nested.Map(branch, "properties") {
		declare(nested.AsMap(child), nested.EnsureMap(node, "properties", field))
	}
	if items := nested.Map(branch, "items"); items != nil {
		declare(items, nested.EnsureMap(node, "items"))
	}
	for _, keyword := range junctorKeywords {
		for _, inner := range branches(branch, keyword) {
			declare(inner, node)
		}
	}
}
