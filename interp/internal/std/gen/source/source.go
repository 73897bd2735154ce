// Package source type-checks the declarations of packages from their source, for any platform, without compiling them.
package source

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/packages"
)

// Module is the path of Runnel's module.
const Module = "github.com/runnel-go/runnel"

// Own returns the import paths of those of Runnel's packages that cells may use. It must run inside the module.
func Own() ([]string, error) {
	pkgs, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedFiles},
		Module+"/engine", Module+"/display", Module+"/engine/kafka")
	var paths []string
	for _, p := range pkgs {
		if len(p.GoFiles) > 0 {
			paths = append(paths, p.PkgPath)
		}
	}
	return paths, err
}

// A Loader parses each file once, however many platforms it is checked for.
type Loader struct {
	fset  *token.FileSet
	files map[string]*ast.File
}

// NewLoader returns a Loader that has read nothing yet.
func NewLoader() *Loader {
	return &Loader{fset: token.NewFileSet(), files: map[string]*ast.File{}}
}

// File returns the parsed file that holds pos, or nil.
func (l *Loader) File(pos token.Pos) *ast.File {
	if !pos.IsValid() {
		return nil
	}
	return l.files[l.fset.File(pos).Name()]
}

// A Package is the declarations of a package and the files they came from.
type Package struct {
	Types *types.Package
	Files []*ast.File
}

// Load checks the packages that match patterns, and all they import, for a platform such as "linux/amd64".
// The result is keyed by import path.
func (l *Loader) Load(platform string, patterns ...string) (map[string]Package, error) {
	goos, goarch, _ := strings.Cut(platform, "/")
	roots, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps,
		Env:  append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0", "GOEXPERIMENT="),
	}, patterns...)
	if err != nil {
		return nil, err
	}
	loaded := map[string]Package{"unsafe": {Types: types.Unsafe}}
	for p := range packages.Postorder(roots) {
		if p.PkgPath == "unsafe" || len(p.GoFiles) == 0 {
			continue
		}
		files, err := l.parse(p.GoFiles)
		if err != nil {
			return nil, err
		}
		conf := types.Config{
			IgnoreFuncBodies: true,
			Sizes:            types.SizesFor("gc", goarch),
			Importer: importer(func(path string) (*types.Package, error) {
				if dep, ok := p.Imports[path]; ok && loaded[dep.PkgPath].Types != nil {
					return loaded[dep.PkgPath].Types, nil
				}
				return nil, errors.New("no such package")
			}),
		}
		checked, err := conf.Check(p.PkgPath, l.fset, files, nil)
		if err != nil {
			return nil, fmt.Errorf("%s for %s: %w", p.PkgPath, platform, err)
		}
		loaded[p.PkgPath] = Package{checked, files}
	}
	return loaded, nil
}

func (l *Loader) parse(names []string) ([]*ast.File, error) {
	var files []*ast.File
	for _, name := range names {
		name = filepath.Clean(name)
		if l.files[name] == nil {
			f, err := parser.ParseFile(l.fset, name, nil, parser.ParseComments|parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			l.files[name] = f
		}
		files = append(files, l.files[name])
	}
	return files, nil
}

type importer func(path string) (*types.Package, error)

func (f importer) Import(path string) (*types.Package, error) { return f(path) }
