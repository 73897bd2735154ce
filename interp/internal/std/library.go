package std

import (
	"bytes"
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strings"

	"golang.org/x/tools/go/gcexportdata"
)

// A Library holds the packages that one session has imported. It is not safe for concurrent use.
type Library struct {
	fset *token.FileSet
	// packages also holds incomplete ones, of which only the types that others mention are known yet.
	packages map[string]*types.Package
	shims    map[string]Shim // by the path of the package they stand in for; Func is unset
}

// New returns a Library that records the positions of generic functions' source in fset.
func New(fset *token.FileSet) *Library {
	return &Library{fset: fset, packages: map[string]*types.Package{}, shims: map[string]Shim{}}
}

// Import implements [types.Importer].
func (l *Library) Import(path string) (*types.Package, error) {
	if isSupportPackage(path) {
		return nil, unknownPackage(path)
	}
	return l.load(path)
}

func (l *Library) load(path string) (*types.Package, error) {
	if path == "unsafe" {
		return types.Unsafe, nil
	}
	b, ok := bindings[path]
	if !ok {
		return nil, unknownPackage(path)
	}
	if pkg := l.packages[path]; pkg != nil && pkg.Complete() {
		return pkg, nil
	}
	export, err := b.read(".types")
	if err != nil {
		return nil, err
	}
	pkg, err := gcexportdata.Read(bytes.NewReader(export), l.fset, l.packages, path)
	if err != nil {
		return nil, err
	}
	for _, c := range b.constants {
		pkg.Scope().Insert(c.declare(pkg))
	}
	return pkg, nil
}

func (c platformConstant) declare(pkg *types.Package) *types.Const {
	value := constant.Make(c.value)
	if u, ok := c.value.(uint64); ok {
		value = constant.MakeUint64(u)
	}
	var typ types.Type
	if i := slices.IndexFunc(types.Typ, func(t *types.Basic) bool { return t.Name() == c.typ }); i >= 0 {
		typ = types.Typ[i]
	} else {
		typ = pkg.Scope().Lookup(c.typ).Type()
	}
	return types.NewConst(token.NoPos, pkg, c.name, typ, value)
}

func unknownPackage(importPath string) error {
	if meant, ok := PathFor(path.Base(importPath), nil); ok && strings.HasSuffix(meant, "/"+importPath) {
		return fmt.Errorf("there is no package %q; did you mean %q?", importPath, meant)
	}
	return fmt.Errorf("package %q is not available: cells can import Runnel's packages and the portable standard library", importPath)
}

// Receiver returns the named type that fn is a method of, or nil if there is none.
func Receiver(fn *types.Func) *types.Named {
	if fn == nil || fn.Signature().Recv() == nil {
		return nil
	}
	t := types.Unalias(fn.Signature().Recv().Type())
	if pointer, ok := t.(*types.Pointer); ok {
		t = types.Unalias(pointer.Elem())
	}
	named, _ := t.(*types.Named)
	return named
}
