package export

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/runnel-go/runnel/interp/internal/effects"
)

// richMethods are those that the engine calls on a rich function, a trigger, an evictor or a format.
var richMethods = []string{
	"Open", "Close", "Map", "FlatMap", "Filter", "Reduce", "Process", "OnTimer", "Aggregate", "Apply", "MapPartition", "Merge", "Result",
	"Run", "Resume", "Read", "Invoke", "WriteRecord", "PrepareCommit", "Commit", "SnapshotState", "RestoreState",
	"OnElement", "OnEventTime", "OnProcessingTime", "OnMerge", "EvictBefore", "EvictAfter",
}

// planLock chooses where a takes the lock, or says why it cannot.
func (l *locker) planLock(a *accessor) error {
	e, ok := a.node.(ast.Expr)
	if !ok {
		return l.lockNode(a.node, a)
	}
	t := l.info.TypeOf(e)
	if !isFunc(t) {
		if err := l.planMethodLocks(a, t); err != nil || !types.IsInterface(t) {
			return err
		}
	}
	// The waits of a named source can release the lock only if nothing else calls it.
	if id, ok := e.(*ast.Ident); ok && a.isSource && l.declarations[l.object(id)] != nil && l.referenced[l.object(id)] == 1 {
		return l.lockNode(l.declarations[l.object(id)].node, a)
	}
	return l.lockNode(e, a)
}

// planMethodLocks locks the methods of a rich function of type t. An interface may hold any type of the program.
func (l *locker) planMethodLocks(a *accessor, t types.Type) error {
	candidates := []types.Type{t}
	if types.IsInterface(t) {
		for _, s := range l.ordered() {
			for _, named := range s.types {
				candidates = append(candidates, named)
			}
		}
	}
	for _, candidate := range candidates {
		for _, selection := range typeutil.IntuitiveMethodSet(candidate, nil) {
			method := selection.Obj().(*types.Func).Origin()
			if l.declarations[method] == nil || !slices.Contains(richMethods, method.Name()) {
				continue
			}
			decl := l.declarations[method].node.(*ast.FuncDecl)
			s := &step{index: l.job.index, node: decl}
			l.scan(s).enter(method, now)
			l.setGoing(s)
			if len(s.does.vars) == 0 && !holdsCode(candidate) {
				continue
			}
			if l.isReferenced(method) {
				return fmt.Errorf("the program also calls its method %s itself", method.Name())
			}
			if err := l.lockNode(decl, &accessor{facts: s.does, isSource: a.isSource && method.Name() == "Run"}); err != nil {
				return err
			}
		}
	}
	return nil
}

// isReferenced reports whether code that may hold the lock can call method, directly or through an interface.
func (l *locker) isReferenced(method *types.Func) bool {
	for obj := range l.referenced {
		if obj == method || obj.Name() == method.Name() && isMethod(obj) && types.IsInterface(obj.Type().(*types.Signature).Recv().Type()) && obj.Pkg() == l.Pkg {
			return true
		}
	}
	return false
}

// lockNode gives node the lock, which it releases while it waits for a channel. A source may wait for
// ever, so it must release the lock in all its waits, which is possible only in its own body.
func (l *locker) lockNode(node ast.Node, a *accessor) error {
	if a.isSource && a.startsGoroutine {
		return errors.New("it starts goroutines")
	}
	isOwn := func(n ast.Node) bool {
		if isFuncNode(node) {
			return l.enclosingFunc(n) == node
		}
		return !isExpr(node) && within(n.Pos(), node) && l.enclosingFunc(n) == nil
	}
	unlocked := map[ast.Node]bool{}
	for _, wait := range slices.SortedFunc(maps.Keys(a.waits), func(a, b ast.Node) int { return cmp.Compare(a.Pos(), b.Pos()) }) {
		_, isCall := wait.(*ast.CallExpr)
		if isOwn(wait) && l.canUnlockDuring(wait) {
			unlocked[wait] = a.isSource || !isCall
		} else if a.isSource {
			return fmt.Errorf("it would hold the lock while it waits at %s", l.Site(wait.Pos()).Line())
		}
	}
	for n := range ast.Preorder(node) {
		if loop, ok := n.(*ast.ForStmt); ok && a.isSource && loop.Post == nil && isOwn(loop) {
			unlocked[loop] = true
		}
	}
	maps.Copy(l.unlocked, unlocked)
	l.locked[node] = a
	return nil
}

// mayBlock reports whether n is a call or a channel operation that may wait for other code.
func (h *history) mayBlock(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.CallExpr:
		fn, ok := typeutil.Callee(h.info, n).(*types.Func)
		if _, deferred := h.parents[n].(*ast.DeferStmt); !ok || deferred {
			return false
		}
		_, blocks := effects.GetWait(fn)
		return blocks || fn.FullName() == "time.Sleep"
	case *ast.UnaryExpr:
		return n.Op == token.ARROW && !h.isCommunication(h.parents[n])
	case *ast.SendStmt:
		return !h.isCommunication(n)
	case *ast.SelectStmt:
		return !slices.ContainsFunc(n.Body.List, func(clause ast.Stmt) bool { return clause.(*ast.CommClause).Comm == nil })
	case *ast.RangeStmt:
		_, overChannel := h.info.TypeOf(n.X).Underlying().(*types.Chan)
		return overChannel
	}
	return false
}

func (h *history) isCommunication(statement ast.Node) bool {
	clause, ok := h.parents[statement].(*ast.CommClause)
	return ok && ast.Node(clause.Comm) == statement
}

// canUnlockDuring reports whether unlockDuring has a rewrite for a wait.
func (l *locker) canUnlockDuring(wait ast.Node) bool {
	switch wait := wait.(type) {
	case *ast.CallExpr:
		return true
	case *ast.UnaryExpr:
		_, commaOK := l.info.TypeOf(wait).(*types.Tuple)
		return !commaOK
	case *ast.SelectStmt: // its operands are evaluated without the lock
		_, labeled := l.parents[wait].(*ast.LabeledStmt)
		return !labeled && !slices.ContainsFunc(wait.Body.List, func(clause ast.Stmt) bool { return l.usesChangingVariable(clause.(*ast.CommClause).Comm) })
	}
	return false
}

func (l *locker) usesChangingVariable(statement ast.Stmt) bool {
	s := &step{node: statement}
	l.scan(s).walk(statement, now)
	return len(s.now.waits) > 0 || slices.ContainsFunc(s.now.sorted(), func(v *types.Var) bool { return l.job.does.vars[v]&races != 0 })
}

// unlockDuring returns the edits that release the lock while n waits.
func (c copier) unlockDuring(n ast.Node) (changes edits) {
	if !c.locker.unlocked[n] {
		return nil
	}
	switch n := n.(type) {
	case *ast.CallExpr:
		return passTo(c.own("withoutTurn"), n.Fun)
	case *ast.UnaryExpr:
		return edits{tokenEdit(n.OpPos, n.Op, c.own("receiveWithoutTurn")+"("), {n.End(), n.End(), ")"}}
	case *ast.SelectStmt:
		changes.insert(n.Pos(), c.own("turn")+".Unlock()\n")
		for _, clause := range n.Body.List {
			changes.insert(clause.(*ast.CommClause).Colon+1, "\n"+c.own("turn")+".Lock();")
		}
	case *ast.ForStmt:
		changes.insert(n.Body.Lbrace+1, "\n"+c.own("yieldTurn")+"();")
	}
	return changes
}

// lock returns the edits that make a stream function take its turn, if it has to.
func (c copier) lock(fn ast.Expr, call *ast.CallExpr) edits {
	c.locker.addFunction(fn, call)
	if c.locker.locked[fn] == nil {
		return nil
	}
	if literal, ok := fn.(*ast.FuncLit); ok {
		return c.lockBody(literal.Body, c.info.TypeOf(fn).(*types.Signature), c.locker.locked[fn])
	}
	return passTo(c.own("inTurn"), fn)
}

func (c copier) lockDeclaration(decl *ast.FuncDecl) edits {
	if c.locker.locked[decl] == nil {
		return nil
	}
	return c.lockBody(decl.Body, c.info.Defs[decl.Name].Type().(*types.Signature), c.locker.locked[decl])
}

func (c copier) lockBody(body *ast.BlockStmt, signature *types.Signature, a *accessor) edits {
	text := "\n" + c.own("turn") + ".Lock()\ndefer " + c.own("turn") + ".Unlock()\n"
	letters, _, _ := strings.Cut(shape(signature), ":")
	for i, letter := range letters {
		param := signature.Params().At(i)
		switch name := param.Name(); {
		case len(c.idents[param]) == 0:
		case letter == 'e':
			text += name + " = " + c.own("yielding") + "(" + name + ")\n"
		case letter == 'c' && c.locker.job.does.engine["Output"]:
			text += name + " = " + c.own("yieldingContext") + "{" + name + "}\n"
		case a.isSource && isFunc(param.Type()): // an iterator's yield
			text += name + " = " + c.own("withoutTurn") + "(" + name + ")\n"
		}
	}
	return edits{{body.Lbrace + 1, body.Lbrace + 1, strings.TrimSuffix(text, "\n") + ";"}}
}
