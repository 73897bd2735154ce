package main

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/std/gen/source"
)

// withheld lists the trees of the standard library that cells do not get.
var withheld = []string{
	// These serve the toolchain or tests.
	"crypto/mlkem/mlkemtest", "debug", "embed", "go/build", "go/importer", "plugin",
	"runtime/cgo", "runtime/coverage", "runtime/race", "testing",
	// Linking these changes the process or slows its start.
	"expvar", "net/http/pprof", "net/rpc", "time/tzdata",
	// These need a platform or a parent process of a certain kind.
	"log/syslog", "net/http/cgi", "net/http/fcgi",
	// The type checker has this one built in.
	"unsafe",
}

// offered reports whether path is a standard package that cells get.
func offered(path string) bool {
	elems := strings.Split(path, "/")
	if strings.Contains(elems[0], ".") || slices.Contains(elems, "internal") || elems[0] == "vendor" {
		return false
	}
	return !slices.ContainsFunc(withheld, func(tree string) bool { return strings.HasPrefix(path+"/", tree+"/") })
}

// An api is what one package offers on every platform.
type api struct {
	pkg     *types.Package
	files   []*ast.File
	members []types.Object        // sorted by name
	varying map[types.Object]bool // the constants among them whose value depends on the platform
	docs    map[string]string
}

func portableAPI(path string, views []map[string]source.Package) *api {
	first := views[0][path]
	a := &api{pkg: first.Types, files: first.Files, varying: map[types.Object]bool{}}
	for _, name := range a.pkg.Scope().Names() {
		obj := a.pkg.Scope().Lookup(name)
		portable := obj.Exported() && (path != "syscall" || errnoOrSignal(obj))
		for _, view := range views[1:] {
			if !offered(path) {
				break
			}
			twin := view[path].Types.Scope().Lookup(name)
			portable = portable && twin != nil && twin.Type().String() == obj.Type().String()
			if c, ok := obj.(*types.Const); ok && portable {
				a.varying[c] = a.varying[c] || constant.Compare(c.Val(), token.NEQ, twin.(*types.Const).Val())
			}
		}
		if portable {
			a.members = append(a.members, obj)
		}
	}
	return a
}

// errnoOrSignal picks the part of syscall that portable programs use: two types and their constants.
func errnoOrSignal(obj types.Object) bool {
	t := obj.Type().String()
	return t == "syscall.Errno" || t == "syscall.Signal"
}
