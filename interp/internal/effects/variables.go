package effects

import (
	"go/token"
	"go/types"

	"github.com/runnel-go/runnel/interp/internal/rt"
)

// FindLocks returns the lock that f needs for session variables, and for the variables that it
// has captured. It covers the functions that f calls by name and the closures that it makes;
// any other func value or method takes its own lock. It is safe for concurrent use.
func (f *Function) FindLocks() (globals, captures rt.Access) {
	s := newSolver(nil, nil)
	s.addEntry(Callable{Function: f}, false)
	s.solve()
	for _, r := range s.roots {
		lock := rt.None
		if r.getAccess()&written != 0 {
			lock = rt.Write
		} else if r.getAccess()&(read|writtenAtomically) != 0 {
			lock = rt.Read
		}
		switch r.kind {
		case sessionVariable:
			globals = max(globals, lock)
		case capturedVariable:
			captures = max(captures, lock)
		}
	}
	return globals, captures
}

// FindWrittenCaptures reports for each variable that f has captured whether f may change it.
func (f *Function) FindWrittenCaptures() (isWritten []bool) {
	s := newSolver(nil, nil)
	e := s.addEntry(Callable{Function: f}, true)
	s.solve()
	for _, c := range f.captures {
		isWritten = append(isWritten, s.objects[e.sets[c.register].Min()].access&changed != 0)
	}
	return isWritten
}

// A Use is a set of the ways in which code uses a variable.
type Use uint8

const (
	Reads   Use = 1 << iota
	Assigns     // changes the variable's own storage
	Mutates     // changes what it refers to
	Races       // one of those changes needs a lock
	// Aliases stores a reference to its memory in another variable, and Leaks in a result or a parameter.
	Aliases
	Leaks
	TakesAddress // that reference is to the variable itself
	WritesState  // one of those changes is state, as in [host.Effects.WrittenVariables]
)

// A Usage says what some code does to variables.
type Usage struct {
	// Now covers the code and what it calls. Later covers the closures that it makes and does not call.
	Now, Later map[*types.Var]Use
	// Captured is by the position of the captured variable's declaration.
	Captured map[token.Pos]Use
}

// AddInitializer makes f part of the function that is declared at pos.
func (p *Program) AddInitializer(pos token.Pos, f *Function) {
	p.byPosition[pos] = append(p.byPosition[pos], f)
}

// FindUsage covers the part from start to end of the function or function literal at pos,
// in all its instances. It does not follow calls of the funcs that variables hold.
func (p *Program) FindUsage(pos, start, end token.Pos) Usage {
	usage := Usage{map[*types.Var]Use{}, map[*types.Var]Use{}, map[token.Pos]Use{}}
	for _, f := range p.byPosition[pos] {
		s := newSolver(p, nil)
		s.start, s.end = start, end
		e := s.addEntry(Callable{Function: f}, true)
		s.solve()
		leaked := s.findStored(func(r *root) bool { return r.kind == parameter || r.kind == capturedVariable })
		leaked.UnionWith(s.findReturned(e.frame))
		for v, r := range s.variables {
			use := r.getUse(changedNow)
			aliased := s.findStored(func(other *root) bool { return other != r && other.kind == sessionVariable })
			if r.isIn(aliased) {
				use |= Aliases
			}
			if r.isIn(leaked) {
				use |= Leaks
			}
			if aliased.Has(r.levels[0].id) || leaked.Has(r.levels[0].id) {
				use |= TakesAddress
			}
			usage.Now[v] |= use
			usage.Later[v] |= r.getUse(changedLater) &^ Reads
		}
		for _, c := range f.captures {
			for o := range s.each(&e.sets[c.register]) {
				usage.Captured[c.pos] |= o.root.getUse(changedNow | changedLater)
			}
		}
	}
	return usage
}

// getUse counts the changes that have one of the marks in when.
func (r *root) getUse(when access) (use Use) {
	for level, o := range r.levels {
		if o.access&read != 0 {
			use |= Reads
		}
		if o.access&when == 0 {
			continue
		}
		if level == 0 {
			use |= Assigns
		} else {
			use |= Mutates
		}
		if o.access&written != 0 {
			use |= Races
		}
		if o.access&(stateWritten|stateWrittenIndirectly) != 0 {
			use |= WritesState
		}
	}
	return use
}
