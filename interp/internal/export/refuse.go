package export

import (
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"github.com/runnel-go/runnel/interp/internal/source"
)

// checkReplay refuses v unless running its writer w again does what it did in the session.
func (p *plan) checkReplay(v *types.Var, w *step) error {
	var obstacle string
	switch {
	case slices.Contains(p.roots, w):
		return nil
	case !w.ran() && w.cell != p.job.cell:
		obstacle = "is in a cell that failed, and may not have run"
	case w.does.startsJob():
		obstacle = "ran an earlier job that may have changed it"
	case w.does.addsSink && p.job.does.executes():
		obstacle = "also adds a sink that is not part of this job"
	case w.does.varies != "" && p.assignsDeterministically(w, v):
		return nil
	case w.does.varies != "" && holdsCode(v.Type()):
		p.note(fmt.Sprintf("the program makes %s anew, and %s depends on %s", v.Name(), p.line(w), w.does.varies))
		return nil
	case w.does.varies != "":
		obstacle = "depends on " + w.does.varies
	default:
		return nil
	}
	return p.refuse(v, fmt.Errorf("%w, and it cannot be made again, since %s %s; declare it afresh and run the job again",
		p.replayed[v], p.line(w), obstacle))
}

// assignsDeterministically reports whether w assigns several variables, and what varies goes only to
// the others, as in name, start := os.Getenv("NAME"), time.Now().
func (p *plan) assignsDeterministically(w *step, v *types.Var) bool {
	left, right := assigned(w.node)
	i := slices.IndexFunc(left, func(e ast.Expr) bool {
		id, ok := e.(*ast.Ident)
		return ok && p.object(id) == v
	})
	if i < 0 || len(left) != len(right) || !w.does.vars[v].onlyReplaces() {
		return false
	}
	value := &step{index: w.index, node: right[i]}
	p.scan(value).walk(right[i], now)
	p.setGoing(value)
	return value.does.varies == "" && !slices.ContainsFunc(value.does.sorted(), func(used *types.Var) bool { return p.changes(w.does, used) })
}

func (p *plan) refuse(v *types.Var, why error) error {
	return source.At(p.Site(v.Pos()), fmt.Errorf("%s cannot be exported: %w", v.Name(), why))
}

// checkView refuses a step that gets at a job only through a chart or table.
func (p *plan) checkView(s *step) error {
	statement, _ := s.node.(*ast.ExprStmt)
	isView := slices.ContainsFunc(s.now.sorted(), func(v *types.Var) bool { return isWatcher(v.Type()) })
	if statement != nil && isWatcher(p.info.TypeOf(statement.X)) {
		data, _ := p.watched(statement.X)
		isView = data == nil
	}
	if isView {
		return source.At(p.Site(s.node.Pos()), errors.New("a chart or table that is kept or passed around cannot be exported; name its stream instead"))
	}
	return nil
}

// foundAtRunTime are the methods that the engine and its printing look for in a value.
var foundAtRunTime = []string{
	"String", "Error", "Format", "MarshalJSON", "MarshalText", "UnmarshalJSON", "UnmarshalText",
	"Open", "Close", "Map", "FlatMap", "Filter", "Reduce", "Process", "OnTimer", "Run", "Invoke",
}

// checkMethods refuses a stream that was built before one of those methods was
// declared. It keeps the type as it was, and a program has only the latest.
func (p *plan) checkMethods(s *step) error {
	if s.cell == nil || len(s.now.engine) == 0 {
		return nil
	}
	for _, named := range s.types {
		for method := range named.Methods() {
			if method.Pos() > s.cell.File.FileEnd && slices.Contains(foundAtRunTime, method.Name()) {
				return source.At(p.Site(s.node.Pos()), fmt.Errorf("this ran before %s declared %s.%s, which a program would use; run it again first",
					p.Site(method.Pos()).Line(), named.Obj().Name(), method.Name()))
			}
		}
	}
	return nil
}
