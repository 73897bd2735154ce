package export

import (
	"errors"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/astutil"
)

// tidy type-checks and formats the program. Cells may leave variables unused,
// which the compiler does not allow, so those are mended on the way.
func tidy(program files, library types.Importer) error {
	for {
		fset := token.NewFileSet()
		var syntax []*ast.File
		for _, name := range []string{"main.go", "support.go"} {
			if program[name] == nil {
				continue
			}
			formatted, err := format.Source(program[name])
			if err != nil {
				return fmt.Errorf("the program would not compile: %s:%w", name, err)
			}
			file, err := parser.ParseFile(fset, name, formatted, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			program[name], syntax = formatted, append(syntax, file)
		}
		info := &types.Info{Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}}
		var unused []token.Pos
		var failures []error
		config := types.Config{Importer: library, Error: func(err error) {
			var e types.Error
			if errors.As(err, &e) && strings.Contains(e.Msg, "declared and not used") {
				unused = append(unused, e.Pos)
			} else if fset.Position(e.Pos).Filename == "main.go" { // support.go imports what cells cannot
				failures = append(failures, err)
			}
		}}
		_, _ = config.Check("main", fset, syntax, info) // reported above
		if len(failures) > 0 {
			return fmt.Errorf("the program would not compile: %w", failures[0])
		}
		if len(unused) == 0 {
			return nil
		}
		main, seen := syntax[0], map[ast.Node]bool{}
		var mends edits
		for _, pos := range unused {
			// One to a statement in each round, as what is left of it decides on := or =.
			if path, _ := astutil.PathEnclosingInterval(main, pos, pos+1); !seen[path[1]] {
				seen[path[1]] = true
				mends = append(mends, mendUnused(path, info)...)
			}
		}
		if len(mends) == 0 {
			return fmt.Errorf("the program would not compile: %s: the variable is not used", fset.Position(unused[0]))
		}
		program["main.go"] = []byte(mends.apply(string(program["main.go"]), main.FileStart, main.FileStart, main.FileEnd))
	}
}

// mendUnused blanks the variable that path[0] declares, and the assignments to it.
func mendUnused(path []ast.Node, info *types.Info) (mends edits) {
	id := path[0].(*ast.Ident)
	if guard, ok := path[1].(*ast.AssignStmt); ok && info.Defs[id] == nil { // switch id := x.(type)
		return edits{{id.Pos(), guard.Rhs[0].Pos(), ""}}
	}
	for _, obj := range info.Uses {
		if obj == info.Defs[id] { // it is assigned to, so it has to stay
			return keepUsed(path, id.Name)
		}
	}
	mends.replace(id, "_")
	declaresOther := func(e ast.Expr) bool {
		other, ok := e.(*ast.Ident)
		return ok && other != id && other.Name != "_" && info.Defs[other] != nil
	}
	switch parent := path[1].(type) {
	case *ast.AssignStmt:
		if !slices.ContainsFunc(parent.Lhs, declaresOther) {
			mends = append(mends, tokenEdit(parent.TokPos, parent.Tok, "="))
		}
	case *ast.RangeStmt:
		if !declaresOther(parent.Key) && !declaresOther(parent.Value) {
			return edits{{parent.Key.Pos(), parent.Range, ""}}
		}
	}
	return mends
}

// keepUsed adds "_ = name" at the start of the scope of a variable.
func keepUsed(path []ast.Node, name string) (mends edits) {
	for i, node := range path[1:] {
		var body *ast.BlockStmt
		switch node := node.(type) {
		case *ast.IfStmt:
			body = node.Body
		case *ast.ForStmt:
			body = node.Body
		case *ast.RangeStmt:
			body = node.Body
		case *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.CommClause:
			for n := range ast.Preorder(node) {
				if clause, ok := n.(*ast.CaseClause); ok {
					return edits{{clause.Colon + 1, clause.Colon + 1, "_ = " + name + ";"}}
				} else if clause, ok := n.(*ast.CommClause); ok {
					return edits{{clause.Colon + 1, clause.Colon + 1, "_ = " + name + ";"}}
				}
			}
		case *ast.BlockStmt, *ast.CaseClause:
			mends.insert(path[i].End(), "; _ = "+name)
			return mends
		}
		if body != nil {
			mends.insert(body.Lbrace+1, "_ = "+name+";")
			return mends
		}
	}
	return nil
}
