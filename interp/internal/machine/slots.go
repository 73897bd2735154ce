package machine

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/runnel-go/runnel/interp/internal/code"
)

var variableName = regexp.MustCompile(`\bv\d+@`)

// shareSlots maps each variable to the one whose slot it uses. yaegi allocates
// every variable on every call, yet most hold a value for only a line or two.
func shareSlots(vars []code.Var, lines []code.Line) map[string]string {
	type life struct {
		last, block int
		brief       bool // it is set before it is read, and all within one block
	}
	lives, mentions, block := map[string]*life{}, make([][]string, len(lines)), 0
	for i, line := range lines {
		if line.Op == code.Label || line.Op == code.LoopHead {
			block++
		}
		set, _, _ := strings.Cut(line.Text, " = ")
		mentions[i] = slices.Concat(variableName.FindAllString(line.Text+" "+strings.Join(line.Args, " "), -1), line.Results)
		for _, name := range mentions[i] {
			if lives[name] == nil {
				lives[name] = &life{block: block, brief: slices.Contains(append(strings.Split(set, ", "), line.Results...), name)}
			}
			lives[name].last, lives[name].brief = i, lives[name].brief && lives[name].block == block
		}
	}
	types := map[string]reflect.Type{}
	for _, v := range vars {
		types[v.Name] = v.Type
	}
	slots, free := map[string]string{}, map[reflect.Type][]string{}
	for i, names := range mentions {
		for _, name := range names {
			if spare := free[types[name]]; slots[name] == "" && lives[name].brief && len(spare) > 0 {
				slots[name], free[types[name]] = spare[len(spare)-1], spare[:len(spare)-1]
			} else if slots[name] == "" {
				slots[name] = name
			}
		}
		for _, name := range names {
			if life := lives[name]; life.brief && life.last == i {
				life.brief, free[types[name]] = false, append(free[types[name]], slots[name])
			}
		}
	}
	return slots
}
