// Package version says which build of Planwright is running.
package version

import (
	"cmp"
	"runtime"
	"runtime/debug"
)

// release is set by the linker: -X planwright.dev/planwright/internal/version.release=v1.2.3
var release string

// Info describes a build.
type Info struct {
	Version   string `json:"gitVersion"`
	GitCommit string `json:"gitCommit,omitempty"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

// Get describes this build. Without a release stamped by the linker, the
// version is the one that Go derived from the checkout.
func Get() Info {
	info := Info{Version: release, GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok {
		info.Version = cmp.Or(info.Version, build.Main.Version)
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				info.GitCommit = setting.Value
			}
		}
	}
	if info.Version == "" || info.Version == "(devel)" {
		info.Version = "v0.0.0-dev"
	}
	return info
}

// UserAgent names a program of this build to an API server.
func UserAgent(program string) string {
	info := Get()
	return program + "/" + info.Version + " (" + info.Platform + ")"
}
