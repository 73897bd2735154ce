package abi

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/runnel-go/runnel/interp/internal/std/gen/source"
)

// These tests type-check the source of the toolchain that runs them, and compare it with this package's.

const ownPath = source.Module + "/interp/internal/abi"

var (
	sizes        = types.SizesFor("gc", runtime.GOARCH)
	loadPackages = sync.OnceValues(func() (map[string]source.Package, error) {
		return source.NewLoader().Load(runtime.GOOS+"/"+runtime.GOARCH, ownPath, "runtime/pprof", "go/types")
	})
)

// lookUp finds "path.Name", or a name of this package.
func lookUp(t *testing.T, name string) types.Object {
	t.Helper()
	packages, err := loadPackages()
	if err != nil {
		t.Fatal(err)
	}
	path, member, qualified := strings.Cut(name, ".")
	if !qualified {
		path, member = ownPath, name
	}
	obj := packages[path].Types.Scope().Lookup(member)
	if obj == nil {
		t.Fatalf("%s does not exist", name)
	}
	return obj
}

// listScalars describes the scalars and pointers that a value of type t at offset is made of.
func listScalars(t types.Type, offset int64) []string {
	var scalars []string
	switch u := t.Underlying().(type) {
	case *types.Struct:
		fields := slices.Collect(u.Fields())
		for i, fieldOffset := range sizes.Offsetsof(fields) {
			scalars = append(scalars, listScalars(fields[i].Type(), offset+fieldOffset)...)
		}
	case *types.Array:
		for i := range u.Len() {
			scalars = append(scalars, listScalars(u.Elem(), offset+i*sizes.Sizeof(u.Elem()))...)
		}
	case *types.Slice:
		return listScalars(newStruct(types.UnsafePointer, types.Int, types.Int), offset)
	case *types.Interface:
		return listScalars(newStruct(types.UnsafePointer, types.UnsafePointer), offset)
	case *types.Basic:
		if u.Kind() == types.String {
			return listScalars(newStruct(types.UnsafePointer, types.Int), offset)
		}
		if u.Kind() != types.UnsafePointer {
			return []string{fmt.Sprintf("%d:scalar%d", offset, sizes.Sizeof(u))}
		}
		return []string{fmt.Sprintf("%d:pointer", offset)}
	default:
		return []string{fmt.Sprintf("%d:pointer", offset)}
	}
	return scalars
}

func newStruct(kinds ...types.BasicKind) *types.Struct {
	var fields []*types.Var
	for _, kind := range kinds {
		fields = append(fields, types.NewField(0, nil, "_", types.Typ[kind], false))
	}
	return types.NewStruct(fields, nil)
}

// describeField is listScalars for the field at a path such as "hiter.key".
func describeField(t *testing.T, typ types.Type, path string) []string {
	t.Helper()
	var offset int64
	for name := range strings.SplitSeq(path, ".") {
		fields := slices.Collect(typ.Underlying().(*types.Struct).Fields())
		i := slices.IndexFunc(fields, func(field *types.Var) bool { return field.Name() == name })
		if i < 0 {
			t.Fatalf("%s has no field %s", typ, name)
		}
		typ, offset = fields[i].Type(), offset+sizes.Offsetsof(fields)[i]
	}
	return listScalars(typ, offset)
}

// mirrors pairs each struct with its original, and each field that has a name with the original's.
var mirrors = []struct {
	mirror, original string
	fields           string // "ours=theirs", or one name for both
	isPrefix         bool   // the original goes on
}{
	{mirror: "Type", original: "internal/abi.Type", fields: "Size=Size_ ptrBytes=PtrBytes hash=Hash flags=TFlag align=Align_ " +
		"fieldAlign=FieldAlign_ kind=Kind_ Equal gcData=GCData name=Str ptrToThis=PtrToThis"},
	{mirror: "elemType", original: "internal/abi.PtrType", fields: "Type elem=Elem"},
	{mirror: "elemType", original: "internal/abi.SliceType", fields: "Type elem=Elem"},
	{mirror: "arrayType", original: "internal/abi.ArrayType", fields: "Type"},
	{mirror: "chanType", original: "internal/abi.ChanType", fields: "Type"},
	{mirror: "funcType", original: "internal/abi.FuncType", fields: "Type"},
	{mirror: "mapType", original: "internal/abi.MapType", fields: "Type"},
	{mirror: "structType", original: "internal/abi.StructType", fields: "Type pkgPath=PkgPath fields=Fields"},
	{mirror: "structField", original: "internal/abi.StructField", fields: "name=Name typ=Typ offset=Offset"},
	{mirror: "interfaceType", original: "internal/abi.InterfaceType", fields: "Type pkgPath=PkgPath methods=Methods"},
	{mirror: "interfaceMethod", original: "internal/abi.Imethod", fields: "name=Name typ=Typ"},
	{mirror: "uncommon", original: "internal/abi.UncommonType", fields: "pkgPath=PkgPath methods=Mcount exported=Xcount methodsOffset=Moff"},
	{mirror: "method", original: "internal/abi.Method", fields: "name=Name typ=Mtyp viaInterface=Ifn direct=Tfn"},
	{mirror: "itab", original: "internal/abi.ITab", fields: "iface=Inter concrete=Type methods=Fun"},
	{mirror: "Interface", original: "runtime.eface", fields: "Type=_type Data=data"},
	{mirror: "Interface", original: "runtime.iface", fields: "Type=tab Data=data"},
	{mirror: "Slice", original: "runtime.slice", fields: "Data=array Len=len Cap=cap"},
	{mirror: "mapIterator", original: "reflect.MapIter", fields: "key=hiter.key value=hiter.elem", isPrefix: true},
	{mirror: "makeFuncClosure", original: "reflect.makeFuncImpl", fields: "wrapped=fn"},
	{mirror: "Forwarder", original: "reflect.makeFuncCtxt", fields: "code=fn target=stack", isPrefix: true}, // any closure starts with its code
	{mirror: "assertionError", original: "runtime.TypeAssertionError", fields: "from=_interface concrete asserted missingMethod"},
	{mirror: "Stack", original: "runtime.g", fields: "Low=stack.lo High=stack.hi", isPrefix: true},
	{mirror: "labelSet", original: "runtime/pprof.labelMap", fields: "list=Set.List"},
	{mirror: "label", original: "internal/runtime/pprof/label.Label", fields: "key=Key"},
	{mirror: "mutex", original: "sync.Mutex", fields: "state=mu.state"},
	{mirror: "rwMutex", original: "sync.RWMutex", fields: "readerCount"},
	{mirror: "cond", original: "sync.Cond", fields: "notify"},
	{mirror: "notifyList", original: "runtime.notifyList"},
	{mirror: "rwMutex", original: "sync.rlocker", fields: "readerCount"},
}

func TestMirrorsMatchTheToolchain(t *testing.T) {
	for _, m := range mirrors {
		t.Run(m.original, func(t *testing.T) {
			mirror, original := lookUp(t, m.mirror).Type(), lookUp(t, m.original).Type()
			actual, expected := listScalars(mirror, 0), listScalars(original, 0)
			if m.isPrefix {
				expected = expected[:len(actual)]
			}
			if !slices.Equal(actual, expected) {
				t.Errorf("%s has the layout\n%v, expected\n%v", m.mirror, actual, expected)
			}
			originalNames := map[string]string{}
			for pair := range strings.FieldsSeq(m.fields) {
				names := strings.Split(pair, "=")
				originalNames[names[0]] = names[len(names)-1]
			}
			for field := range mirror.Underlying().(*types.Struct).Fields() {
				if field.Name() == "_" {
					continue
				}
				actual, expected := describeField(t, mirror, field.Name()), describeField(t, original, originalNames[field.Name()])
				if !slices.Equal(actual, expected) {
					t.Errorf("%s.%s is at %v, expected %v", m.mirror, field.Name(), actual, expected)
				}
			}
		})
	}
}

func TestConstantsMatchTheToolchain(t *testing.T) {
	for name, original := range map[string]string{
		"flagUncommon":  "internal/abi.TFlagUncommon",
		"flagExtraStar": "internal/abi.TFlagExtraStar",
		"flagNamed":     "internal/abi.TFlagNamed",
		"flagDirect":    "internal/abi.TFlagDirectIface",
		"mutexLocked":   "internal/sync.mutexLocked",
		"maxReaders":    "sync.rwmutexMaxReaders",
	} {
		actual, expected := lookUp(t, name).(*types.Const).Val(), lookUp(t, original).(*types.Const).Val()
		if actual.ExactString() != expected.ExactString() {
			t.Errorf("%s = %s, but %s = %s", name, actual, original, expected)
		}
	}
}

// Package check reaches these through [Unexported].
func TestNamedTypeInternalsMatchTheToolchain(t *testing.T) {
	for _, c := range []struct{ owner, field, expected string }{
		{"go/types.Named", "methods", "[]*go/types.Func"},
		{"go/types.Named", "state_", "uint32"},
		{"go/types.Named", "inst", "*go/types.instance"},
		{"go/types.instance", "expandedMethods", "int"},
		{"go/types.instance", "ctxt", "*go/types.Context"},
	} {
		owner := lookUp(t, c.owner)
		field, _, _ := types.LookupFieldOrMethod(owner.Type(), false, owner.Pkg(), c.field)
		if field == nil || field.Type().String() != c.expected {
			t.Errorf("%s.%s is %v, expected type %s", c.owner, c.field, field, c.expected)
		}
	}
	actual, _ := constant.Int64Val(lookUp(t, "go/types.hasMethods").(*types.Const).Val())
	if actual != NamedHasMethods {
		t.Errorf("go/types.hasMethods = %d, expected %d", actual, NamedHasMethods)
	}
}

// The linker checks that a linkname's target exists, but not its signature.
func TestLinknamesMatchTheToolchain(t *testing.T) {
	describe := func(name string) (parts [][]string) {
		signature := lookUp(t, name).(*types.Func).Signature()
		for _, tuple := range []*types.Tuple{signature.Params(), signature.Results()} {
			for v := range tuple.Variables() {
				parts = append(parts, listScalars(v.Type(), 0))
			}
			parts = append(parts, nil)
		}
		return parts
	}
	packages, err := loadPackages()
	if err != nil {
		t.Fatal(err)
	}
	linknameCount := 0
	for _, file := range packages[ownPath].Files {
		for node := range ast.Preorder(file) {
			comment, ok := node.(*ast.Comment)
			if !ok || !strings.HasPrefix(comment.Text, "//go:linkname ") {
				continue
			}
			linknameCount++
			words := strings.Fields(comment.Text)
			actual, expected := describe(words[1]), describe(words[2])
			if !slices.EqualFunc(actual, expected, slices.Equal) {
				t.Errorf("%s takes and returns %v, but %s %v", words[1], actual, words[2], expected)
			}
		}
	}
	if linknameCount == 0 {
		t.Error("found no linkname directives")
	}
}
