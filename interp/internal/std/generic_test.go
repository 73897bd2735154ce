package std

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

// generics returns the standard library's generic functions and the methods of its generic types.
func generics(t *testing.T, l *Library) []*types.Func {
	var all []*types.Func
	for _, obj := range members(t, l) {
		if bindings[obj.Pkg().Path()].archive != "std" {
			continue
		}
		switch typ := obj.Type().(type) {
		case *types.Signature:
			if typ.TypeParams().Len() > 0 {
				all = append(all, obj.(*types.Func))
			}
		case *types.Named:
			for method := range typ.Methods() {
				isGeneric := typ.TypeParams().Len()+method.Signature().TypeParams().Len() > 0
				if isGeneric && obj.Pkg().Path() != "sync/atomic" { // Pointer's methods are linked as they are
					all = append(all, method)
				}
			}
		}
	}
	return all
}

func TestEveryGenericFunctionHasATwinOrAdvice(t *testing.T) {
	l := New(token.NewFileSet())
	var refused []string
	for _, fn := range generics(t, l) {
		shim, err := l.Generic(fn)
		if err != nil {
			if !strings.Contains(err.Error(), ": use ") {
				t.Errorf("%s: %v", fn.FullName(), err)
			}
			refused = append(refused, strings.Fields(err.Error())[0])
			continue
		}
		sig := fn.Signature()
		params := slices.Collect(sig.Params().Variables())
		if sig.Recv() != nil {
			params = slices.Insert(params, 0, sig.Recv())
		}
		want := types.NewSignatureType(nil, nil, nil, types.NewTuple(params...), sig.Results(), sig.Variadic())
		if !types.Identical(instantiate(t, shim.Func.Signature(), sig.RecvTypeParams(), sig.TypeParams()), want) {
			t.Errorf("the twin of %s is %s", fn, shim.Func)
		}
	}
	slices.Sort(refused)
	want := "runtime.AddCleanup sql.Null.Scan sql.Null.Value unique.Handle.Value unique.Make weak.Make weak.Pointer.Value"
	if got := strings.Join(refused, " "); got != want {
		t.Errorf("without a twin: %s\nwant: %s", got, want)
	}
}

func instantiate(t *testing.T, sig *types.Signature, lists ...*types.TypeParamList) *types.Signature {
	var args []types.Type
	for _, list := range lists {
		for param := range list.TypeParams() {
			args = append(args, param)
		}
	}
	instance, err := types.Instantiate(nil, sig, args, true)
	if err != nil {
		t.Fatal(err)
	}
	return instance.(*types.Signature)
}

func TestTwinsKeepToTheRules(t *testing.T) {
	l := New(token.NewFileSet())
	for _, fn := range generics(t, l) {
		shim, err := l.Generic(fn)
		if err != nil {
			continue
		}
		if again, _ := l.Generic(fn); again.Func != shim.Func {
			t.Errorf("%s was checked twice", fn.FullName())
		}
		for _, f := range shim.Files {
			if shim.Info.FileVersions[f] == "" {
				t.Errorf("%s has no language version", l.fset.Position(f.Pos()))
			}
			for _, decl := range f.Decls {
				method, _ := decl.(*ast.FuncDecl)
				variable, _ := decl.(*ast.GenDecl)
				if method != nil && method.Recv != nil || variable != nil && variable.Tok == token.VAR {
					t.Errorf("%s declares a method or a variable", l.fset.Position(decl.Pos()))
				}
			}
		}
	}
}
