package render

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/resource"
	"planwright.dev/planwright/pkg/userdata"
)

const (
	// userDataSecretFunc gives a template the name of a UserData task's Secret.
	userDataSecretFunc = "userDataSecret"
	// fingerprintVariable lets a Secret's name change with its content, which rolls the machines.
	fingerprintVariable = "Fingerprint"
)

// userDataState keeps each UserData task to one evaluation in a plan, so that
// its Secret and every mention of the Secret's name agree.
type userDataState struct {
	secrets  map[string]*userDataSecret
	profiles []kudo.ProfileUse
	// busy is set while a task's own templates run.
	busy bool
	// err is why userDataSecretFunc failed in the running template.
	err error
}

type userDataSecret struct {
	name   string
	labels map[string]string
	data   map[string][]byte
}

func (r *renderer) userDataTask(task *kudo.Task, at place) ([]Object, error) {
	secret, err := r.evaluateUserData(task)
	if err != nil {
		return nil, err
	}
	manifest := newManifest("v1", resource.SecretKind.Kind, secret.name)
	manifest["type"] = string(userdata.SecretType)
	for key, value := range secret.labels {
		nested.EnsureMap(manifest, "metadata", "labels")[key] = value
	}
	for key, content := range secret.data {
		if err := r.decoder.keep(len(content)); err != nil {
			return nil, err
		}
		nested.EnsureMap(manifest, "data")[key] = base64.StdEncoding.EncodeToString(content)
	}
	object, err := r.finish(task.Spec.Values, manifest, ActionApply, at)
	return []Object{object}, err
}

func (r *renderer) userDataSecret(name string) (string, error) {
	task := r.tasks[name]
	if task == nil || task.Kind != kudo.UserDataTask {
		return "", errors.New("its argument must name a UserData task")
	}
	if r.userData.busy {
		return "", errors.New("a UserData task's own templates cannot call it")
	}
	secret, err := r.evaluateUserData(task)
	if err != nil {
		r.userData.err = fmt.Errorf("%s %q: %w", userDataSecretFunc, name, err)
		return "", err
	}
	return secret.name, nil
}

func (r *renderer) evaluateUserData(task *kudo.Task) (*userDataSecret, error) {
	state := &r.userData
	if secret := state.secrets[task.Name]; secret != nil {
		return secret, nil
	}
	state.busy = true
	secret, err := r.buildUserData(&task.Spec.UserDataTaskSpec)
	state.busy = false
	if err != nil {
		return nil, err
	}
	if state.secrets == nil {
		state.secrets = map[string]*userDataSecret{}
	}
	state.secrets[task.Name] = secret
	return secret, nil
}

func (r *renderer) buildUserData(spec *kudo.UserDataTaskSpec) (*userDataSecret, error) {
	if spec.Profile == "" || spec.Values == "" || spec.SecretName == "" {
		return nil, badSpec("a UserData task needs spec.profile, spec.values and spec.secretName")
	}
	// No phase or step: the result is the same wherever the plan needs it.
	variables := map[string]any{"PlanName": r.plan, "Pipes": r.pipes}
	profile, err := r.profile(spec, variables)
	if err != nil {
		return nil, err
	}
	values, err := r.valuesText(spec.Values, variables)
	if err != nil {
		return nil, err
	}
	options := userdata.Options{Config: spec.Config, MaxBytes: spec.MaxBytes}
	secret := &userDataSecret{}
	if secret.data, err = userdata.SecretData(profile, values, options); err != nil {
		return nil, err
	}
	secret.labels = userdata.SecretLabels(values)
	if strings.Contains(spec.SecretName, fingerprintVariable) {
		if variables[fingerprintVariable], err = userdata.Fingerprint(profile, values, options); err != nil {
			return nil, err
		}
	}
	secret.name, err = r.objectName(field("secretName", spec.SecretName), variables)
	return secret, err
}

func (r *renderer) profile(spec *kudo.UserDataTaskSpec, variables map[string]any) (*planwright.OperatingSystemProfile, error) {
	name, err := r.objectName(field("profile", spec.Profile), variables)
	if err != nil {
		return nil, err
	}
	lookUp := r.in.Profile
	if lookUp == nil {
		lookUp = userdata.Default
	}
	profile, err := lookUp(name)
	if err != nil {
		return nil, fmt.Errorf("profile %s: %w", name, err)
	}
	if !slices.ContainsFunc(r.userData.profiles, func(use kudo.ProfileUse) bool { return use.Name == name }) {
		r.userData.profiles = append(r.userData.profiles, kudo.ProfileUse{Name: name, Digest: userdata.Digest(&profile.Spec)})
	}
	return profile, nil
}

func (r *renderer) objectName(s source, variables map[string]any) (string, error) {
	name, err := r.text(s, variables)
	if err != nil {
		return "", err
	}
	if name = strings.TrimSpace(name); len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("spec.%s must render 1 to 253 lower-case letters, digits, '-' or '.'", s.name)
	}
	return name, nil
}
