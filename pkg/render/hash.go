package render

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/resource"
	"planwright.dev/planwright/pkg/sandbox"
)

// Dependency is a ConfigMap or a Secret whose content a pod template's hash covers.
type Dependency struct{ Kind, Name string }

// Dependencies returns the inputs of an object's hash, by kind and then name. One
// that is mounted twice is there twice.
func Dependencies(manifest map[string]any) []Dependency {
	pod := nested.Map(podTemplate(manifest), "spec")
	var configMaps, secrets []string
	for _, reference := range nested.Maps(pod, "imagePullSecrets") {
		secrets = append(secrets, nested.String(reference, "name"))
	}
	for _, volume := range nested.Maps(pod, "volumes") {
		if source := nested.Map(volume, "configMap"); source != nil {
			configMaps = append(configMaps, nested.String(source, "name"))
		}
		if source := nested.Map(volume, "secret"); source != nil {
			secrets = append(secrets, nested.String(source, "secretName"))
		}
	}
	slices.Sort(configMaps)
	slices.Sort(secrets)
	var dependencies []Dependency
	for _, name := range configMaps {
		dependencies = append(dependencies, Dependency{resource.ConfigMapKind.Kind, name})
	}
	for _, name := range secrets {
		dependencies = append(dependencies, Dependency{resource.SecretKind.Kind, name})
	}
	return dependencies
}

// DependenciesHash is KUDO's hash of what an object's pods mount, or "" if they mount
// nothing. find returns the same task's object, else the last applied or the live one,
// else nil. It is called once for each input, and what it returns is not modified.
func DependenciesHash(manifest map[string]any, find func(kind, name string) (map[string]any, error)) (string, error) {
	dependencies := Dependencies(manifest)
	if len(dependencies) == 0 {
		return "", nil
	}
	digests := make([]byte, 0, md5.Size*len(dependencies))
	var digest [md5.Size]byte
	for i, dependency := range dependencies {
		if i == 0 || dependency != dependencies[i-1] {
			var err error
			if digest, err = dependency.digest(find); err != nil {
				return "", fmt.Errorf("hashing %s %s: %w", dependency.Kind, dependency.Name, err)
			}
		}
		digests = append(digests, digest[:]...)
	}
	sum := md5.Sum(digests)
	return hex.EncodeToString(sum[:]), nil
}

// SetDependenciesHash puts a hash on the object's pod template, in place. A blank one changes nothing.
func SetDependenciesHash(manifest map[string]any, hash string) {
	if pod := podTemplate(manifest); pod != nil && hash != "" {
		nested.EnsureMap(pod, "metadata", "annotations")[kudo.DependenciesHashAnnotation] = hash
	}
}

// digest is all zeros for an input that is missing or opts out.
func (d Dependency) digest(find func(kind, name string) (map[string]any, error)) (digest [md5.Size]byte, err error) {
	if d.Name == "" {
		return digest, nil
	}
	object, err := find(d.Kind, d.Name)
	if err != nil || object == nil {
		return digest, err
	}
	// An object that KUDO applied says how its template had it, before the server's defaults.
	if text := nested.String(nested.Map(object, "metadata", "annotations"), kudo.LastAppliedAnnotation); text != "" {
		var applied map[string]any
		if json.Unmarshal([]byte(text), &applied) == nil {
			object = applied
		}
	}
	if _, skip := nested.Map(object, "metadata", "annotations")[kudo.SkipHashAnnotation]; skip {
		return digest, nil
	}
	text, err := sandbox.ToYAML(map[string]any{"object": hashed(d.Kind, object)})
	return md5.Sum([]byte(text)), err
}

// hashed is what remained of an object after KUDO had passed it through its Go type
// and blanked the metadata that changes. The odd zero values are part of the hash.
func hashed(kind string, object map[string]any) map[string]any {
	metadata := map[string]any{
		"annotations":                map[string]any{},
		"deletionGracePeriodSeconds": 0,
		"finalizers":                 []any{},
		"managedFields":              []any{},
		"ownerReferences":            []any{},
		"remainingItemCount":         0,
	}
	copySet(metadata, nested.Map(object, "metadata"), "name", "labels", "deletionTimestamp")
	kept := map[string]any{"apiVersion": "", "kind": "", "metadata": metadata}
	binary := "binaryData"
	if kind == resource.SecretKind.Kind {
		binary = "data"
		copySet(kept, object, "data", "stringData", "type", "immutable")
	} else {
		copySet(kept, object, "data", "binaryData", "immutable")
	}
	if entries := nested.Map(kept, binary); entries != nil {
		kept[binary] = canonicalBase64(entries)
	}
	return kept
}

// copySet copies those of the fields that omitempty keeps.
func copySet(to, from map[string]any, fields ...string) {
	for _, field := range fields {
		value := from[field]
		if entries, isMap := value.(map[string]any); value != nil && value != "" && (!isMap || len(entries) > 0) {
			to[field] = value
		}
	}
}

// canonicalBase64 removes the line breaks that base64 text may have.
func canonicalBase64(entries map[string]any) map[string]any {
	canonical := maps.Clone(entries)
	for key, value := range entries {
		if text, ok := value.(string); ok {
			if content, err := base64.StdEncoding.DecodeString(text); err == nil {
				canonical[key] = base64.StdEncoding.EncodeToString(content)
			}
		}
	}
	return canonical
}
