package check

import (
	"go/types"
	"regexp"
	"strings"
	"sync"

	"github.com/runnel-go/runnel/engine/host"
)

var missingOnStream = regexp.MustCompile(`type \*engine\.DataStream has no field or method (\w+)\)$`)

const missing = `Stream has no field or method `

type hint struct {
	mistake *regexp.Regexp
	instead string
}

// advice says what to write instead, for the mistakes of someone who is new here. The first match counts.
var advice = sync.OnceValue(func() []hint {
	tip := func(mistake, instead string) hint { return hint{regexp.MustCompile(mistake), instead} }
	return []hint{
		tip(`^undefined: help$`, ":help lists the commands"),
		tip(`^undefined: (exit|quit)$`, "Ctrl-D leaves the REPL"),
		tip(missing+`GroupBy\)$`, "use KeyBy"),
		tip(missing+`(Count|Avg|Average|Mean)\)$`, "use Sum on a field that holds 1 to count, or a window's Aggregate"),
		tip(missing+`(Limit|Take|Head|First)\)$`, "display.Watch(stream).Rows(n) shows the first n results"),
		tip(missing+`(Sort|SortBy|OrderBy)\)$`, "use FullWindowPartition().SortPartition(field)"),
		tip(missing+`(Show|ToList|ToSlice)\)$`, "CollectAsync() shows a table, and Collect(&slice) fills a slice"),
		tip(missing+`(Execute|ExecuteAsync)\)$`, "add a sink such as Print(), and then call env.Execute()"),
		tip(`engine\.Windowed`+missing+`\w+\)$`, "a window needs a function first, such as Sum, Reduce, Aggregate or Process"),
		tip(`(?s)^too many arguments in call to .*\.KeyBy\n`, "for a key of several fields, give a function that returns them in a struct"),
		tip(`(?s)^not enough arguments in call to .*\.Collect\n.*want \(any\)$`, "write Collect(&slice), or CollectAsync() for a table"),
		tip(`(?s)^not enough arguments in call to .*\.Read(CSV|JSON)\n`, "give a path and a sample of the rows, as in Row{}; :schema FILE writes the type"),
		tip(`time\.Duration\) as engine\.WindowAssigner value`, "write engine.TumblingEventTimeWindows(size), or another assigner"),
	}
})

// inUsersTerms hides the assignment that a lone expression is checked in, and adds advice.
func (c *Cell) inUsersTerms(e types.Error) string {
	if match := missingOnStream.FindStringSubmatch(e.Msg); match != nil && c.isKeyedMethod(match[1]) {
		return e.Msg + "; call KeyBy first"
	}
	separator := "; "
	if strings.Contains(e.Msg, "\n") {
		separator = "\n\t"
	}
	for _, a := range advice() {
		if a.mistake.MatchString(e.Msg) {
			return e.Msg + separator + a.instead
		}
	}
	return strings.Replace(e.Msg, " in assignment to _ identifier", "", 1)
}

func (c *Cell) isKeyedMethod(name string) bool {
	engine, err := c.session.Library.Import(host.EnginePath)
	if err != nil {
		return false
	}
	method, _, _ := types.LookupFieldOrMethod(engine.Scope().Lookup("KeyedStream").Type(), true, engine, name)
	return method != nil
}
