package packages

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

var (
	//go:embed starter/package
	starter embed.FS
	//go:embed starter/pod.yaml
	starterPod []byte
)

// Scaffold writes a small working package into a folder, and returns the files that it wrote.
// Unless overwrite is set, it writes nothing if one of them exists; the error is then fs.ErrExist.
func Scaffold(dir, name string, overwrite bool) ([]string, error) {
	collected := newCollector()
	if err := collected.addTree(starter, "", func(string) bool { return true }); err != nil {
		return nil, err
	}
	all := collected.files.under("starter/package")
	all[OperatorFile] = bytes.Replace(all[OperatorFile], []byte("NAME"), fmt.Appendf(nil, "%q", name), 1)
	p, err := parse(all, dir)
	if err != nil {
		return nil, err
	}
	if faults := Errors(Preflight(p)); len(faults) > 0 {
		return nil, errors.New(faults[0].Message)
	}
	for file := range all {
		if _, err := os.Lstat(filepath.Join(dir, file)); err == nil && !overwrite {
			return nil, fmt.Errorf("%s: %w", filepath.Join(dir, file), fs.ErrExist)
		}
	}
	return all.write(dir)
}
