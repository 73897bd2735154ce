package display

import (
	"strings"
	"testing"

	"github.com/runnel-go/runnel/engine/inspect"
)

func TestInspectionsKeepDataAsText(t *testing.T) {
	const data = "<b>\x1b[31m"
	long := strings.Repeat("word ", 30) + data
	for _, answer := range []any{
		&inspect.Diagnosis{Findings: []inspect.Finding{{What: long, Fix: data}}},
		inspect.Plan{{Call: data, Chain: 1, Facts: []string{long}}, {Chain: 2, Inputs: []inspect.Edge{{Label: data}, {Shuffle: true}}}},
		&inspect.State{Operators: []inspect.OperatorState{{Title: data, Rows: []inspect.StateRow{{Key: data}}}}},
		&inspect.Sample{Title: data, Records: []inspect.Passing{{Record: data}}},
		&inspect.Step{Title: data, Events: []inspect.Event{{Title: data, Text: long}}},
		&inspect.Trace{Root: inspect.Branch{Text: data, Branches: []inspect.Branch{{Text: long}}}},
		&inspect.Timeline{Title: data, Arrivals: []inspect.Arrival{{Text: data}}},
		&inspect.Timeline{Arrivals: []inspect.Arrival{{}, {}}, Windows: []inspect.Window{{Name: "2018-02-01 00:00:00–2018-02-02 00:00:00", FiredAfter: 1}}},
	} {
		view := Inspection(answer)
		for media, form := range Bundle(view) {
			if strings.Contains(form, "\x1b") || media != MediaText && strings.Contains(form, "<b>") {
				t.Errorf("%T as %s: %s", answer, media, form)
			}
		}
		for _, line := range view.Lines(Layout{Width: 70}) {
			if Width(line) > 70 {
				t.Errorf("%T: too wide: %s", answer, line)
			}
		}
	}
}
