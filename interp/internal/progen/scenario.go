package progen

import (
	"embed"
	"io/fs"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/tools/txtar"
)

//go:embed scenarios/*.txtar
var scenarioFiles embed.FS

// A scenario is a file in one of the archives under scenarios/: optional declarations and a line of three
// dashes, then statements that may use the trace t and the input x. These holes are filled at random:
//
//	$I $S $F $N $O $K $T  a type: integer, signed, float, real number, ordered, key, or any; one per letter
//	?I ?S ?F ?N ?O ?K ?T  an expression of that type (in statements only)
//	?int ?string ?bool    an expression of that type
//	?n                    an int from 0 to 3 that is not constant
//	?stmts                a block of statements
//	@                     a suffix that makes a top-level name unique
//	$trace                the type that t points to
type scenario struct{ name, decls, body string }

var scenarios = sync.OnceValue(func() []scenario {
	var all []scenario
	names, _ := fs.Glob(scenarioFiles, "scenarios/*") // the pattern is well formed
	for _, name := range names {
		data, _ := scenarioFiles.ReadFile(name) // just listed
		for _, f := range txtar.Parse(data).Files {
			decls, body, ok := strings.Cut(string(f.Data), "\n---\n")
			if !ok {
				decls, body = "", decls
			}
			all = append(all, scenario{f.Name, decls, body})
		}
	}
	return all
})

var hole = regexp.MustCompile(`[$?]\w+|@`)

// play declares what s needs and returns its statements.
func (g *generator) play(s scenario) string {
	suffix := g.global("_")
	types := map[string]*typ{
		"I": g.typeOf(integer), "S": g.typeOf(signed), "F": g.typeOf(float), "N": g.typeOf(realNumber),
		"O": g.typeOf(ordered), "K": g.typeWhere((*typ).isKey), "T": g.anyType(),
		"int": intType, "string": stringType, "bool": boolType,
	}
	// A scenario's expressions do not write to the trace, so they may stand next to a panic or in a goroutine.
	quiet := func(t *typ) string {
		return g.within(frame{vars: g.vars}, func() string { return g.expr(t, 1) })
	}
	fill := func(h string) string {
		switch {
		case h == "@":
			return suffix
		case h == "$trace":
			return g.helper("trace")
		case h == "?n":
			return "(" + quiet(intType) + " & 3)"
		case h == "?stmts":
			inner := g.frame
			inner.depth = blockDepth
			return "func() {\n" + g.within(inner, func() string { return g.literalBody() }) + "}()"
		case h[0] == '$':
			return types[h[1:]].name
		}
		return quiet(types[h[1:]])
	}
	prelude := g.variables(2)
	g.declare("%s", hole.ReplaceAllStringFunc(s.decls, fill))
	return prelude + hole.ReplaceAllStringFunc(s.body, fill) + g.logFrom(1)
}
