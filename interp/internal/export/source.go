package export

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/check"
	"github.com/runnel-go/runnel/interp/internal/std"
)

// A copier copies the user's code, with marks for its top-level names and adapters round its functions.
type copier struct {
	*history
	*names
	locker *locker
	spent  map[ast.Node]bool
}

func (c copier) text(cell *check.Cell, node ast.Node, changes ...edit) string {
	all := edits(changes)
	for n := range ast.Preorder(node) {
		all = append(all, c.unlockDuring(n)...)
		switch n := n.(type) {
		case *ast.Ident:
			if c.spent[n] {
				continue
			}
			if name := c.ident(n); name != "" {
				all.replace(n, name)
			}
		case *ast.ExprStmt:
			if n != node {
				all = append(all, c.checked(n.X)...)
			}
		case *ast.AssignStmt:
			all = append(all, c.checkedResult(n)...)
		case *ast.CallExpr:
			if method, ok := n.Fun.(*ast.SelectorExpr); ok && c.spent[n] {
				all = append(all, edit{method.X.End(), n.End(), ""})
				if _, chained := method.X.(*ast.CallExpr); !chained && c.isStatement(n) {
					all.insert(n.Pos(), "_ = ")
				}
			}
			for i, arg := range n.Args {
				all = append(all, c.function(arg, n, i)...)
			}
		case *ast.FuncDecl:
			all = append(all, c.lockDeclaration(n)...)
		}
	}
	return all.apply(cell.Source().Text, cell.Pos(0), node.Pos(), node.End())
}

func (h *history) isStatement(e ast.Expr) bool {
	_, ok := h.parents[e].(*ast.ExprStmt)
	return ok
}

// function gives argument i of a call its adapter and its lock, if it is a stream function.
func (c copier) function(fn ast.Expr, call *ast.CallExpr, i int) edits {
	if !c.isStreamFunction(call, i) {
		return nil
	}
	lock, role := c.lock(fn, call), c.role(call, i)
	if name := adapter(c.engineCall(call), role, c.info.TypeOf(fn)); name != "" && (role == "Function" || role == "Selector") {
		return append(passTo(c.pkg(enginePath)+"."+name, fn), lock...)
	}
	return lock
}

// checked reports the failure of a job whose outcome the user's code drops, as the session does.
func (c copier) checked(e ast.Expr) edits {
	switch c.engineCall(e) {
	case "Execute", "JobExecutionResult":
		return passTo(c.own("finish"), e)
	case "Collect":
		return passTo(c.own("exitOn"), e)
	}
	return nil
}

// checkedResult is checked for an assignment that drops the error of Execute.
func (c copier) checkedResult(assign *ast.AssignStmt) edits {
	if len(assign.Lhs) != 2 || len(assign.Rhs) != 1 || c.engineCall(assign.Rhs[0]) != "Execute" || !c.dropped(assign.Lhs[1]) {
		return nil
	}
	cut := edit{assign.Lhs[0].End(), assign.Lhs[1].End(), ""}
	if c.dropped(assign.Lhs[0]) {
		cut = edit{assign.Pos(), assign.Rhs[0].Pos(), ""}
	} else if id, ok := assign.Lhs[0].(*ast.Ident); ok && assign.Tok == token.DEFINE && c.info.Defs[id] == nil {
		cut = edit{assign.Lhs[0].End(), assign.Rhs[0].Pos(), " = "}
	}
	return append(c.checked(assign.Rhs[0]), cut)
}

// dropped reports whether target is blank, or a new variable that nothing uses.
func (c copier) dropped(target ast.Expr) bool {
	id, ok := target.(*ast.Ident)
	return ok && (id.Name == "_" || c.info.Defs[id] != nil && len(c.idents[c.info.Defs[id]]) == 0)
}

// passTo makes e the argument of a call.
func passTo(function string, e ast.Expr) edits {
	return edits{{e.Pos(), e.Pos(), function + "("}, {e.End(), e.End(), ")"}}
}

// ident returns what takes the place of id, or "" if it stays.
func (c copier) ident(id *ast.Ident) string {
	obj := c.object(id)
	c.locker.noteReference(id)
	selector, _ := c.parents[id].(*ast.SelectorExpr)
	if field, ok := obj.(*types.Var); ok && c.embeddedType(field) != nil {
		obj = c.embeddedType(field)
	}
	if pkg, ok := obj.(*types.PkgName); ok {
		return c.pkgAs(pkg.Imported().Path(), pkg.Name())
	}
	switch {
	case obj == nil || id.Name == "_":
	case obj.Parent() == types.Universe:
		c.builtins[id.Name] = true
	case c.sessionVar(obj) != nil, c.declarations[obj] != nil && !c.isCurrentMethod(obj):
		return c.of(obj)
	case obj.Pkg() != nil && obj.Pkg() != c.Pkg && obj.Parent() == obj.Pkg().Scope() && (selector == nil || selector.Sel != id):
		return c.pkgAs(obj.Pkg().Path(), obj.Pkg().Name()) + "." + id.Name // imported with a dot
	}
	c.spelled[id.Name] = true
	return ""
}

// embeddedType returns the session's type that gives field its name, or nil.
func (h *history) embeddedType(field *types.Var) types.Object {
	t := field.Type()
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := t.(interface{ Obj() *types.TypeName }); ok && field.Embedded() && h.declarations[named.Obj()] != nil {
		return named.Obj()
	}
	return nil
}

// isCurrentMethod reports whether obj is a method that no later cell has replaced.
func (h *history) isCurrentMethod(obj types.Object) bool {
	if !isMethod(obj) {
		return false
	}
	fn := obj.(*types.Func)
	named := std.Receiver(fn)
	return named != nil && slices.Contains(slices.Collect(named.Origin().Methods()), fn)
}

// commented puts round text the comments that stand above node and at the end of its line.
func (h *history) commented(cell *check.Cell, node ast.Node, text string) string {
	if group, ok := h.parents[node].(*ast.GenDecl); ok && !group.Lparen.IsValid() {
		node = group
	}
	whole := cell.Source().Text
	before := strings.TrimRight(whole[:cell.Offset(node.Pos())], " \t")
	if block, ok := strings.CutSuffix(before, "*/\n"); ok && strings.Contains(block, "/*") {
		return before[strings.LastIndex(block, "/*"):] + text
	}
	for strings.HasSuffix(before, "\n") {
		start := strings.LastIndexByte(before[:len(before)-1], '\n') + 1
		line := strings.TrimLeft(before[start:], " \t")
		if !strings.HasPrefix(line, "//") || strings.HasPrefix(line, "// %%") {
			break
		}
		text, before = line+text, before[:start]
	}
	after, _, _ := strings.Cut(whole[cell.Offset(node.End()):], "\n")
	if after = strings.TrimSpace(after); strings.HasPrefix(after, "//") {
		text += " " + after
	}
	return text
}

// needed returns the declarations of all that has been mentioned so far, and of all that they mention, by position.
func (c copier) needed() map[token.Pos]string {
	texts := map[*declaration]string{}
	add := func(obj types.Object) {
		if d := c.declarations[obj]; d != nil && texts[d] == "" {
			text := c.text(d.cell, d.node)
			if _, ok := d.node.(*ast.TypeSpec); ok {
				text = "type " + text
			}
			texts[d] = c.commented(d.cell, d.node, text)
		}
	}
	for count := -1; count != len(texts); {
		count = len(texts)
		for i := 0; i < len(c.objects); i++ {
			add(c.objects[i])
			if named, ok := c.objects[i].Type().(*types.Named); ok && named.Obj() == c.objects[i] {
				for method := range named.Methods() {
					if method.Exported() || c.spelled[method.Name()] { // libraries find exported methods by themselves
						add(method)
					}
				}
			}
		}
	}
	byPlace := map[token.Pos]string{}
	for d, text := range texts {
		byPlace[d.node.Pos()] = text
	}
	return byPlace
}

func tokenEdit(at token.Pos, old token.Token, text string) edit {
	return edit{at, at + token.Pos(len(old.String())), text}
}
