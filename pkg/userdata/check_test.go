package userdata

import (
	"testing"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

func TestCheckANewProfile(t *testing.T) {
	for _, test := range []struct{ config, want string }{
		{"files: [{path: /a, permissions: 4755, content: {inline: {data: '{{ shellQuote .Token }}'}}}]", ""},
		{"files: [{path: /a, content: {inline: {data: '{{ if }'}}}]", "spec.provisioningConfig: "},
		{"files: [{path: /a, content: {inline: {data: '{{ nothing }}'}}}]", "nothing"},
		{"templates: {broken: '{{ end }}'}", "templates.broken"},
		{"supportedContainerRuntimes: [{name: docker, templates: {broken: '{{'}}]", "templates.broken"},
		{"files: [{path: etc/a}]", "must have an absolute path"},
		{"files: [{path: /etc/../a}]", "must have an absolute path"},
		{"files: [{path: /a, permissions: 0644}]", "has permissions 420"},
		{"files: [{path: /a, permissions: 0755}]", "has permissions 493"},
		{"units: [{name: a}]", "with a suffix such as .service"},
		{"units: [{name: a.service}, {name: a.service}]", "a name of its own"},
		{"units: [{name: a.service, dropIns: [{name: ../b.conf}]}]", "ends in .conf"},
	} {
		wantError(t, Check(nil, custom(t, test.config)), test.want)
	}
}

func TestCheckAnEdit(t *testing.T) {
	at := func(version, content string) *planwright.OperatingSystemProfile {
		profile := oneFile(t, content)
		profile.Spec.Version = version
		return profile
	}
	embedded := findDefault("osp-debian")
	edited := embedded.DeepCopy()
	edited.Spec.OSVersion = "13"
	newer := edited.DeepCopy()
	newer.Spec.Version = "v9.0.0"
	for _, test := range []struct {
		name         string
		old, updated *planwright.OperatingSystemProfile
		want         string
		warns        bool
	}{
		{name: "a higher version", old: at("v1.9.0", "a"), updated: at("v1.10.0", "b")},
		{name: "the same version", old: at("v1.0.0", "a"), updated: at("v1.0.0", "b"), want: "must be higher than v1.0.0, such as v1.0.1"},
		{name: "a lower version", old: at("v1.0.0", "a"), updated: at("v1.0.0-rc.1", "a"), want: "must be higher"},
		{name: "only build metadata", old: at("v1.0.0", "a"), updated: at("v1.0.0+2", "b"), want: "must be higher"},
		{name: "no v", updated: at("1.0.0", "a"), want: `must be "v" and a semantic version`},
		{name: "metadata of a profile stored without admission", old: at("latest", "{{"), updated: at("latest", "{{")},
		{name: "repairing such a profile", old: at("latest", "{{"), updated: at("v0.1.0", "a")},
		{name: "creating a default", updated: embedded},
		{name: "editing a default", old: embedded, updated: edited, warns: true},
		{name: "metadata of an edited default", old: edited, updated: edited},
		{name: "reverting a default to a lower version", old: newer, updated: embedded},
	} {
		t.Run(test.name, func(t *testing.T) {
			wantError(t, Check(test.old, test.updated), test.want)
			if warnings := Warnings(test.old, test.updated); (len(warnings) > 0) != test.warns {
				t.Errorf("the warnings are %q", warnings)
			}
		})
	}
}

func TestTheDigestFollowsContent(t *testing.T) {
	a, again, b := Digest(&oneFile(t, "a").Spec), Digest(&oneFile(t, "a").Spec), Digest(&oneFile(t, "b").Spec)
	if a != again || a == b {
		t.Errorf("the digests are %s, %s and %s", a, again, b)
	}
}
