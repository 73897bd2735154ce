package std

import (
	"embed"
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"go/version"
	"io/fs"
	"strings"
)

//go:embed generic/*/*.go
var twins embed.FS

// A Shim is the source of a function that behaves like a generic function of the standard library.
// Func has the same type parameters and signature as the original, with a receiver as its first parameter.
// It may call other functions of Pkg, and generic functions of the standard library.
type Shim struct {
	Func  *types.Func
	Pkg   *types.Package
	Files []*ast.File
	Info  *types.Info
}

// alternatives says what to write in place of the generic code that depends on the runtime's internals.
var alternatives = map[string]string{
	"database/sql": "use sql.NullString, sql.NullInt64 or another of their kind",
	"runtime":      "use runtime.SetFinalizer",
	"unique":       "use the value itself, or intern it in a map",
	"weak":         "use an ordinary pointer",
}

// Generic returns the shim of a generic function or method. That of method T.M is the function TM, which takes the receiver first.
func (l *Library) Generic(fn *types.Func) (*Shim, error) {
	fn = fn.Origin()
	pkg, name := fn.Pkg(), fn.Name()
	if named := Receiver(fn); named != nil {
		name = named.Obj().Name() + "." + name
	}
	if advice, ok := alternatives[pkg.Path()]; ok {
		return nil, fmt.Errorf("%s.%s is not available in cells: %s", pkg.Name(), name, advice)
	}
	shim, err := l.shimPackage(pkg)
	if err != nil {
		return nil, err
	}
	if shim.Func, _ = shim.Pkg.Scope().Lookup(strings.ReplaceAll(name, ".", "")).(*types.Func); shim.Func == nil {
		return nil, fmt.Errorf("%s.%s is not available in cells", pkg.Name(), name)
	}
	return &shim, nil
}

// shimPackage checks the twins of pkg's functions. The result is an empty package if there are none.
func (l *Library) shimPackage(pkg *types.Package) (Shim, error) {
	if shim, ok := l.shims[pkg.Path()]; ok {
		return shim, nil
	}
	dir := "generic/" + pkg.Name()
	names, err := fs.Glob(twins, dir+"/*.go")
	if err != nil {
		return Shim{}, err
	}
	shim := Shim{Info: NewInfo()}
	for _, name := range names {
		src, err := twins.ReadFile(name)
		if err != nil {
			return Shim{}, err
		}
		f, err := parser.ParseFile(l.fset, name, src, parser.SkipObjectResolution)
		if err != nil {
			return Shim{}, err
		}
		if version.Compare(f.GoVersion, GoVersion) <= 0 { // from its build constraint, if it has one
			shim.Files = append(shim.Files, f)
		}
	}
	conf := types.Config{Importer: shimImporter{l}, GoVersion: GoVersion}
	if shim.Pkg, err = conf.Check(module+"/interp/internal/std/"+dir, l.fset, shim.Files, shim.Info); err != nil {
		return Shim{}, err
	}
	l.shims[pkg.Path()] = shim
	return shim, nil
}

type shimImporter struct{ library *Library }

func (i shimImporter) Import(path string) (*types.Package, error) { return i.library.load(path) }

// NewInfo returns an Info that records all that go/ssa needs.
func NewInfo() *types.Info {
	return &types.Info{
		Types:        map[ast.Expr]types.TypeAndValue{},
		Instances:    map[*ast.Ident]types.Instance{},
		Defs:         map[*ast.Ident]types.Object{},
		Uses:         map[*ast.Ident]types.Object{},
		Implicits:    map[ast.Node]types.Object{},
		Selections:   map[*ast.SelectorExpr]*types.Selection{},
		Scopes:       map[ast.Node]*types.Scope{},
		FileVersions: map[*ast.File]string{},
	}
}
