package std

import (
	"fmt"
	"go/token"
	"go/types"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-go/runnel/interp/internal/std/gen/source"
)

func TestRunnelsOwnAPIIsCurrent(t *testing.T) {
	const fix = "run go generate ./interp/internal/std"
	own, err := source.Own()
	if err != nil {
		t.Fatal(err)
	}
	for path := range bindings {
		if isSupportPackage(path) {
			own = append(own, path)
		}
	}
	current, err := source.NewLoader().Load(runtime.GOOS+"/"+runtime.GOARCH, own...)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range own {
		// A Library each, because one package's export data also describes the types it uses of another.
		embedded, err := New(token.NewFileSet()).load(path)
		if err != nil {
			t.Fatalf("%v: %s", err, fix)
		}
		have, want := apiText(embedded), apiText(current[path].Types)
		if diff := missing("+ ", want, have) + missing("- ", have, want); diff != "" {
			t.Errorf("cells see an old %s: %s\n%s", path, fix, diff)
		}
	}
}

func missing(mark string, lines, from []string) string {
	var b strings.Builder
	for _, line := range lines {
		if !slices.Contains(from, line) {
			b.WriteString(mark + line + "\n")
		}
	}
	return b.String()
}

// apiText has a line for each thing that a cell can observe of pkg. Unexported fields and methods may change freely.
func apiText(pkg *types.Package) []string {
	var lines []string
	add := func(parts ...any) {
		lines = append(lines, strings.ReplaceAll(strings.TrimSpace(fmt.Sprintln(parts...)), "interface{}", "any"))
	}
	for _, obj := range exported(pkg) {
		if c, ok := obj.(*types.Const); ok {
			add(c, "=", c.Val())
		} else {
			add(obj.Name(), types.Unalias(obj.Type()))
		}
	}
	reachable(exported(pkg), func(named *types.Named) {
		if !strings.HasPrefix(named.Obj().Pkg().Path(), module) {
			return
		}
		members := slices.Collect(named.Methods())
		switch under := named.Underlying().(type) {
		case *types.Struct:
			add(named, "struct, comparable:", types.Comparable(named))
			for field := range under.Fields() {
				if field.Exported() || field.Embedded() {
					add(named, field)
				}
			}
		case *types.Interface:
			add(named, "interface")
			members = slices.Collect(under.Methods())
		default:
			add(named, under)
		}
		for _, m := range members {
			if m.Exported() {
				_, onPointer := m.Signature().Recv().Type().(*types.Pointer)
				add(named, m.Name(), m.Type(), "pointer receiver:", onPointer)
			}
		}
	})
	return lines
}
