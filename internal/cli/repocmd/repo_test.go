package repocmd

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"planwright.dev/planwright/internal/cli/clitest"
	"planwright.dev/planwright/internal/cli/pkgcmd"
)

// publish puts shop 0.1.0 in ./dist, and returns the URL that serves the working folder.
func publish(t *testing.T) (*clitest.Shell, string) {
	sh := clitest.New(t, Commands, pkgcmd.Commands)
	server := httptest.NewServer(http.FileServer(http.Dir(".")))
	t.Cleanup(server.Close)
	sh.OK("package new shop")
	sh.OK("package create operator -d dist")
	sh.OK("repo index dist")
	return sh, server.URL
}

func TestRepositoryList(t *testing.T) {
	sh, url := publish(t)
	sh.OK("repo list", "No repositories found")
	sh.Fails("repo add team dist", "must have the form")
	sh.Fails("repo add team "+url+"/gone", "404", "--skip-check")
	sh.OK("repo add team " + strings.Replace(url, "://", "://me:hunter2@", 1) + "/dist")
	sh.OK("repo add gone -f "+url+"/gone", `"team" stays in use`)
	sh.Fails("repo add team "+url+"/dist", "already exists with another URL")
	if got := sh.OK("repo list", "*team "+url+"/dist") + sh.OK("repo list -o yaml", "context: team"); strings.Contains(got, "hunter2") {
		t.Errorf("the list shows a password:\n%s", got)
	}
	sh.OK("repo list --home elsewhere", "No repositories found")

	sh.Fails("repo context none", `there is no repository "none"`)
	sh.OK("repo context gone")
	sh.Fails("render hello", "404")
	sh.OK("render hello --repo examples", "kind: Deployment")
	sh.OK("render shop --repo team", "kind: ConfigMap")
	sh.Fails("render hello --repo team", "not found")
	sh.OK("repo remove gone")
	sh.Fails("repo remove gone", "there is no repository")
	sh.Fails("render shop", "no repository is in use")
}

func TestPublishAndSearch(t *testing.T) {
	sh, url := publish(t)
	sh.OK("repo add team " + url + "/dist")
	sh.Edit("operator/operator.yaml", "0.1.0", "0.2.0")
	sh.Edit("operator/params.yaml", "hello", "goodbye")
	sh.OK("package create operator -d next")
	sh.OK("repo index next --merge-repo team --url " + url + "/next")
	sh.OK("repo add next " + url + "/next")
	sh.OK("repo context next")

	if got := sh.OK("search", "shop 0.2.0 <none> next", "hello 0.1.0 <none> examples"); strings.Count(got, "shop") != 1 {
		t.Errorf("search lists an old version:\n%s", got)
	}
	sh.OK("search SHO -a", "shop 0.2.0", "shop 0.1.0")
	sh.OK("search --repo team -o json", `"operatorVersion": "0.1.0"`)
	sh.OK("search nothing", "No packages found")
	sh.OK("__complete render sh", "shop")
	sh.OK("render shop", "greeting: goodbye")
	sh.OK("render shop --operator-version 0.1.0", "greeting: hello")
	sh.OK("package verify "+url+"/dist/shop-0.1.0.tgz", "package is valid")

	sh.Write("dist/shop-0.1.0.tgz", sh.Read("next/shop-0.2.0.tgz"))
	sh.Fails("render shop --operator-version 0.1.0", "it was damaged or replaced")
}

func TestIndex(t *testing.T) {
	sh, url := publish(t)
	sh.Fails("repo index dist", "pass --overwrite")
	sh.Fails("repo index operator", "holds no .tgz archives")
	sh.OK("repo add team " + strings.Replace(url, "://", "://me:hunter2@", 1) + "/dist")
	sh.OK("repo index dist -w --url-repo team")
	if got := sh.Read("dist/index.yaml"); !strings.Contains(got, "- "+url+"/dist/shop-0.1.0.tgz") {
		t.Errorf("index.yaml lacks the URL without its password:\n%s", got)
	}

	sh.Edit("operator/params.yaml", "hello", "goodbye")
	sh.OK("package create operator -d next")
	sh.OK("repo index next --merge dist", "replaces a different one of the same version")
	sh.Write("dist/copy.tgz", sh.Read("next/shop-0.1.0.tgz"))
	sh.Fails("repo index dist -w", "both hold shop 0.1.0")
}
