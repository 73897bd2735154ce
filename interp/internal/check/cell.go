package check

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

	"github.com/runnel-go/runnel/interp/internal/source"
	"github.com/runnel-go/runnel/interp/internal/std"
)

// A Cell is a checked cell. It must be either committed or discarded before
// the next one is checked.
type Cell struct {
	// File holds the declarations, after a function that holds the statements.
	File *ast.File
	Info *types.Info
	// Statements are those of the cell as they were typed, var declarations among them.
	Statements []ast.Stmt
	// Last is the final expression, or nil.
	Last ast.Expr
	// Variables are declared by the statements, yet belong to the session.
	Variables []*types.Var
	// Extended are the types of earlier cells that this one gives methods.
	Extended []*types.Named
	// Progress is an int that the statements keep at the position of the last
	// one that declared variables.
	Progress *types.Var
	// Reached is how far the statements are known to have run: see Commit.
	Reached token.Pos

	session       *Session
	source        *source.Cell
	tokens        *token.File
	body          *ast.FuncDecl
	hasStatements bool
	imports       []ast.Spec
	imported      []types.Object
	declared      []types.Object
	undo          []func()
	flows         map[*types.TypeParam][]flow
	errors        []*source.Error
	unclosed      *source.Error

	variablesInBody bool // its var declarations run as statements
	compact         *compactInfo
}

// Check checks a cell. Even if it fails, the cell holds what could be worked
// out, for completion.
func (s *Session) Check(src *source.Cell) (*Cell, error) {
	c := &Cell{session: s, source: src, Info: std.NewInfo()}
	c.parse()
	syntaxErrors := len(c.errors)
	c.typeCheck()
	if syntaxErrors > 0 { // the rest would follow from the first
		c.errors = c.errors[:syntaxErrors]
		return c, c.failure(1)
	}
	return c, c.failure(maxErrors)
}

func (c *Cell) typeCheck() {
	s := c.session
	*s.Pkg.Scope() = *types.NewScope(c.outerScope(), token.NoPos, token.NoPos, "cell")
	hooks := c.plantHooks()
	config := types.Config{Importer: s.Library, Error: func(err error) {
		var e types.Error
		if errors.As(err, &e) && !hooks.fire(e) && !c.tolerates(e) {
			c.fail(e.Pos, errors.New(c.inUsersTerms(e)))
		}
	}}
	_ = types.NewChecker(&config, s.Fset, s.Pkg, c.Info).Files([]*ast.File{c.File}) // reported above
	hooks.remove()
	for _, name := range s.Pkg.Scope().Names() {
		c.declared = append(c.declared, s.Pkg.Scope().Lookup(name))
	}
	if c.instantiationEnds() {
		c.noteInstances()
	}
}

func (c *Cell) tolerates(e types.Error) bool {
	if strings.HasPrefix(e.Msg, "\t") { // a footnote to the error before
		return true
	}
	if e.Soft && strings.Contains(e.Msg, "declared and not used") && !strings.HasPrefix(e.Msg, "label") {
		return true
	}
	return c.Last != nil && e.Pos == c.Last.Pos() && strings.HasSuffix(e.Msg, " is not used")
}

func (c *Cell) errorAt(offset int, err error) *source.Error {
	return &source.Error{Site: *siteIn(c.source, offset), Err: err}
}

func (c *Cell) failAt(offset int, err error) { c.errors = append(c.errors, c.errorAt(offset, err)) }

func (c *Cell) fail(pos token.Pos, err error) { c.failAt(c.Offset(pos), err) }

const maxErrors = 5

func (c *Cell) failure(limit int) error {
	slices.SortStableFunc(c.errors, func(a, b *source.Error) int { return cmp.Compare(a.Site.Offset, b.Site.Offset) })
	var all []error
	for _, err := range c.errors[:min(limit, len(c.errors))] {
		all = append(all, err)
	}
	if limit > 1 && len(c.errors) > limit {
		all = append(all, fmt.Errorf("and %d more", len(c.errors)-limit))
	}
	return errors.Join(all...)
}

// Pos returns the position of a byte offset in the cell's text.
func (c *Cell) Pos(offset int) token.Pos {
	return token.Pos(c.tokens.Base() + len(statementHead) + offset)
}

// Offset is the inverse of Pos.
func (c *Cell) Offset(pos token.Pos) int { return int(pos - c.Pos(0)) }

// Source returns the cell as it was typed.
func (c *Cell) Source() *source.Cell { return c.source }

// Body returns the function that holds the statements.
func (c *Cell) Body() *ast.FuncDecl { return c.body }

// Declared returns the cell's package-level objects and its methods.
func (c *Cell) Declared() []types.Object {
	declared := slices.Clone(c.declared)
	for _, decl := range c.File.Decls {
		if decl, ok := decl.(*ast.FuncDecl); ok && decl.Recv != nil {
			declared = append(declared, c.Info.Defs[decl.Name])
		}
	}
	return declared
}

// Main returns the function to run after the statements: the cell's main, if
// the cell is a whole program.
func (c *Cell) Main() *types.Func {
	main, _ := c.session.Pkg.Scope().Lookup("main").(*types.Func)
	if c.hasStatements {
		return nil
	}
	return main
}

// Discard leaves the session as it was.
func (c *Cell) Discard() {
	for _, undo := range slices.Backward(c.undo) {
		undo()
	}
	c.session.refreshInstances(c.Extended)
	delete(c.session.sources, c.tokens)
	c.session.Fset.RemoveFile(c.tokens)
}

// Commit gives the session the cell's names. Variables declared at or after
// reached were never set, so their names keep their earlier meaning.
func (c *Cell) Commit(reached token.Pos) {
	s := c.session
	c.Reached, s.cells, s.withSyntax = reached, append(s.cells, c), append(s.withSyntax, c)
	s.references.addCell(c)
	for _, obj := range slices.Concat(c.imported, c.declared) {
		nameless := obj
		if _, isVar := obj.(*types.Var); !isVar || obj.Pos() < reached {
			nameless, s.names[obj.Name()] = s.names[obj.Name()], obj
		}
		s.references.release(nameless)
	}
	for param, flows := range c.flows {
		s.flows[param] = append(s.flows[param], flows...)
	}
	for _, decl := range c.File.Decls {
		noteDoc := func(id *ast.Ident, doc *ast.CommentGroup) {
			if doc != nil {
				s.docs[c.Info.Defs[id]] = doc.Text()
			}
		}
		eachDeclared(decl, noteDoc)
		if decl, ok := decl.(*ast.FuncDecl); ok {
			noteDoc(decl.Name, decl.Doc)
			if fn, ok := c.getGeneric(decl); ok {
				s.generics[fn] = Generic{decl, newCompactInfo(c.Info, decl).restore(decl)} // without the rest of the cell
			}
		}
	}
}

// getGeneric returns the generic function, or method of a generic type, that decl declares.
func (c *Cell) getGeneric(decl ast.Decl) (*types.Func, bool) {
	function, ok := decl.(*ast.FuncDecl)
	if !ok {
		return nil, false
	}
	fn := c.Info.Defs[function.Name].(*types.Func)
	return fn, fn.Signature().TypeParams().Len()+fn.Signature().RecvTypeParams().Len() > 0
}

// Visible returns what can be named at pos.
func (c *Cell) Visible(pos token.Pos) []types.Object {
	var scopes []*types.Scope
	for _, scope := range c.Info.Scopes {
		if scope.Contains(pos) {
			scopes = append(scopes, scope)
		}
	}
	slices.SortFunc(scopes, func(a, b *types.Scope) int { return cmp.Compare(a.Pos(), b.Pos()) })
	visible := map[string]types.Object{}
	for _, name := range types.Universe.Names() {
		visible[name] = types.Universe.Lookup(name)
	}
	maps.Copy(visible, c.session.names)
	for _, obj := range slices.Concat(c.imported, c.declared) {
		if !slices.ContainsFunc(c.Variables, func(v *types.Var) bool { return v == obj && v.Pos() >= pos }) {
			visible[obj.Name()] = obj
		}
	}
	for _, scope := range scopes {
		for _, name := range scope.Names() {
			if obj := scope.Lookup(name); obj.Pos() < pos {
				visible[name] = obj
			}
		}
	}
	return slices.SortedFunc(maps.Values(visible), func(a, b types.Object) int { return cmp.Compare(a.Name(), b.Name()) })
}
