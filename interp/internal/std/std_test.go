package std

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const coroPath = supportPrefix + "coro"

func mustImport(t testing.TB, l *Library, path string) *types.Package {
	t.Helper()
	pkg, err := l.Import(path)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

// members returns every exported member of every package.
func members(t *testing.T, l *Library) []types.Object {
	var all []types.Object
	for _, path := range Paths() {
		if path != "unsafe" {
			all = append(all, exported(mustImport(t, l, path))...)
		}
	}
	return all
}

func exported(pkg *types.Package) []types.Object {
	var all []types.Object
	for _, name := range pkg.Scope().Names() {
		if token.IsExported(name) {
			all = append(all, pkg.Scope().Lookup(name))
		}
	}
	return all
}

// reachable calls f once for each named type that code outside their packages can get at from objects.
func reachable(objects []types.Object, f func(*types.Named)) {
	seen := map[types.Type]bool{}
	var visit func(types.Type)
	visitObject := func(obj types.Object) {
		if field, ok := obj.(*types.Var); obj.Exported() || ok && field.Embedded() {
			visit(obj.Type())
		}
	}
	visit = func(t types.Type) {
		if t = types.Unalias(t); seen[t] {
			return
		}
		seen[t] = true
		switch t := t.(type) {
		case *types.Named:
			if t.Obj().Pkg() != nil {
				f(t)
			}
			visit(t.Underlying())
			for m := range t.Methods() {
				visitObject(m)
			}
		case *types.Interface:
			for m := range t.Methods() {
				visitObject(m)
			}
		case *types.Struct:
			for field := range t.Fields() {
				visitObject(field)
			}
		case *types.Signature:
			for _, v := range slices.AppendSeq(slices.Collect(t.Params().Variables()), t.Results().Variables()) {
				visit(v.Type())
			}
		case *types.Map:
			visit(t.Key())
			visit(t.Elem())
		case interface{ Elem() types.Type }:
			visit(t.Elem())
		}
	}
	for _, obj := range objects {
		visitObject(obj)
	}
}

func TestEveryFunctionAndVariableIsBound(t *testing.T) {
	for _, obj := range members(t, New(token.NewFileSet())) {
		want := reflect.Invalid
		switch obj := obj.(type) {
		case *types.Var:
			want = reflect.Pointer
		case *types.Func:
			if obj.Signature().TypeParams().Len() == 0 {
				want = reflect.Func
			}
		}
		if v, ok := Value(obj.Pkg().Path(), obj.Name()); v.Kind() != want || ok != v.IsValid() {
			t.Errorf("%s is bound to a %s, want a %s", obj, v.Kind(), want)
		}
	}
	if v, _ := Value("os", "Args"); v.Interface() != &os.Args {
		t.Error("os.Args is not bound to the real variable")
	}
	if _, ok := Value(coroPath, "Coroutine"); !ok {
		t.Error("coro.Coroutine is not bound")
	}
}

func TestEveryReachableTypeIsFound(t *testing.T) {
	unexported := 0
	reachable(members(t, New(token.NewFileSet())), func(named *types.Named) {
		if iface, ok := named.Underlying().(*types.Interface); named.TypeParams().Len() > 0 || ok && !iface.IsMethodSet() {
			return
		}
		path, name := named.Obj().Pkg().Path(), named.Obj().Name()
		if got, ok := Type(path, name); !ok || got.PkgPath() != path || got.Name() != name {
			t.Errorf("Type(%q, %q) = %v, %v", path, name, got, ok)
		}
		if !token.IsExported(name) {
			unexported++
		}
	})
	if unexported == 0 {
		t.Error("the walk met no unexported type")
	}
	if got, _ := Type("os", "FileMode"); got != reflect.TypeFor[fs.FileMode]() {
		t.Errorf("the alias os.FileMode is %v", got)
	}
	if got, ok := Type("os", "nothing"); ok {
		t.Errorf("os.nothing is %v", got)
	}
}

func TestPackagesShareTypesInAnyOrder(t *testing.T) {
	for _, order := range [][]string{{"io", "bufio"}, {"bufio", "io"}} {
		l := New(token.NewFileSet())
		for _, path := range order {
			mustImport(t, l, path)
		}
		param := mustImport(t, l, "bufio").Scope().Lookup("NewReader").(*types.Func).Signature().Params().At(0)
		io := mustImport(t, l, "io").Scope()
		if param.Type() != io.Lookup("Reader").Type() || io.Lookup("Copy") == nil {
			t.Errorf("importing %v gives two kinds of io.Reader, or half of io", order)
		}
	}
}

func TestConstantsAreThoseOfThisPlatform(t *testing.T) {
	l := New(token.NewFileSet())
	for _, c := range []struct{ path, name, typ, value string }{
		{"runtime", "GOOS", "string", strconv.Quote(runtime.GOOS)},
		{"runtime", "GOARCH", "string", strconv.Quote(runtime.GOARCH)},
		{"os", "O_CREATE", "int", fmt.Sprint(os.O_CREATE)},
		{"os", "DevNull", "untyped string", strconv.Quote(os.DevNull)},
		{"path/filepath", "Separator", "untyped rune", fmt.Sprint(filepath.Separator)},
		{"strconv", "IntSize", "untyped int", fmt.Sprint(strconv.IntSize)},
		{"math", "MinInt", "untyped int", fmt.Sprint(math.MinInt)},
		{"math", "MaxUint", "untyped int", fmt.Sprint(uint(math.MaxUint))},
		{"syscall", "ECONNREFUSED", "syscall.Errno", fmt.Sprint(int(syscall.ECONNREFUSED))},
	} {
		got := mustImport(t, l, c.path).Scope().Lookup(c.name).(*types.Const)
		if got.Type().String() != c.typ || got.Val().ExactString() != c.value {
			t.Errorf("%s = %s, want %s %s", got, got.Val(), c.typ, c.value)
		}
		if !slices.ContainsFunc(bindings[c.path].constants, func(p platformConstant) bool { return p.name == c.name }) {
			t.Errorf("%s is fixed in the export data", got)
		}
	}
	pi := mustImport(t, l, "math").Scope().Lookup("Pi").(*types.Const).Val()
	if rest, _ := constant.Float64Val(constant.BinaryOp(pi, token.SUB, constant.MakeFloat64(math.Pi))); rest != 1.2246467991473532e-16 {
		t.Errorf("math.Pi exceeds its float64 by %v: precision was lost", rest)
	}
}

func TestImportRefuses(t *testing.T) {
	l := New(token.NewFileSet())
	mustImport(t, l, "os") // mentions internal/poll
	for path, want := range map[string]string{
		"json":            `did you mean "encoding/json"?`,
		"example.com/fmt": `package "example.com/fmt" is not available`,
		"internal/poll":   "not available",
		"plugin":          "not available",
		"":                "not available",
		coroPath:          "not available",
	} {
		if _, err := l.Import(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Import(%q): %v, want %q", path, err, want)
		}
	}
}

func TestPathFor(t *testing.T) {
	for use, want := range map[string]string{
		"rand":              "math/rand/v2",
		"rand IntN":         "math/rand/v2",
		"rand N":            "math/rand/v2",
		"rand Float64":      "math/rand/v2",
		"rand Intn":         "math/rand",
		"rand Float64 Intn": "math/rand",
		"rand Read":         "crypto/rand",
		"template New":      "text/template",
		"template New HTML": "html/template",
		"scanner Scanner":   "text/scanner",
		"json Marshal":      "encoding/json",
		"strings Nothing":   "strings",
		"unsafe Sizeof":     "unsafe",
		"coro Coroutine":    "",
		"nothing Println":   "",
	} {
		words := strings.Fields(use)
		if got, ok := PathFor(words[0], words[1:]); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, %v, want %q", use, got, ok, want)
		}
	}
}

func TestDoc(t *testing.T) {
	var wg sync.WaitGroup
	for _, c := range []struct{ path, name, prefix string }{
		{"strings", "", "Package strings"},
		{"strings", "Fields", "Fields splits"},
		{"strings", "Builder.Len", "Len returns"},
		{"os", "FileMode.IsDir", "IsDir reports"},
		{"context", "Context.Done", "Done returns"},
		{"net/http", "Request.Method", "Method specifies"},
		{"time", "Second", "Common durations"},
	} {
		wg.Go(func() {
			if got := Doc(c.path, c.name); !strings.HasPrefix(got, c.prefix) || strings.Contains(got, "\n\n") {
				t.Errorf("Doc(%q, %q) = %q", c.path, c.name, got)
			}
		})
	}
	wg.Wait()
	if got := Doc("strings", "Nothing") + Doc("nothing", ""); got != "" {
		t.Errorf("unknown names have the doc %q", got)
	}
}

func BenchmarkImport(b *testing.B) {
	for _, path := range []string{"fmt", "time", "net/http"} {
		b.Run(path, func(b *testing.B) {
			for b.Loop() {
				mustImport(b, New(token.NewFileSet()), path)
			}
		})
	}
}
