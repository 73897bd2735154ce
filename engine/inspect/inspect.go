// Package inspect looks inside streams and jobs: why output is missing, what the
// plan is, what state is held, and what each record does on its way. It answers
// in plain data and sentences, which package display draws.
package inspect

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine/internal/column"
	"github.com/runnel-go/runnel/engine/internal/flow"
	"github.com/runnel-go/runnel/engine/internal/job"
	"github.com/runnel-go/runnel/engine/internal/plan"
)

// An Inspector answers questions about streams and jobs. The zero Inspector is ready for use.
type Inspector struct {
	// Format spells a record, a key or a state. The default is fmt's %+v.
	Format func(any) string
}

func (in Inspector) format(v any) string {
	if in.Format != nil {
		return in.Format(v)
	}
	if text, ok := v.(string); ok {
		return strconv.Quote(text)
	}
	return string(column.AppendValue(nil, reflect.ValueOf(v), column.FormatOptions{FieldNames: true}))
}

// maxQuoted is how many characters of a value a sentence quotes.
const maxQuoted = 120

func (in Inspector) quote(v any) string {
	text := []rune(in.format(v))
	if len(text) > maxQuoted {
		return string(text[:maxQuoted]) + "…"
	}
	return string(text)
}

// A calendar spells times in the local zone, without the date if that is the day of the first.
type calendar struct{ day string }

func (c *calendar) moment(ms int64) string {
	switch ms {
	case flow.MinTime:
		return "none"
	case flow.MaxTime:
		return "the end of time"
	}
	day, clock, _ := strings.Cut(flow.Time(ms).Format("2006-01-02 15:04:05.999"), " ")
	if c.day = cmp.Or(c.day, day); day == c.day {
		return clock
	}
	return day + " " + clock
}

func (c *calendar) span(s flow.Span) string {
	if s == flow.Forever {
		return "global"
	}
	start := c.moment(s.Start)
	day := calendar{flow.Time(s.Start).Format(time.DateOnly)}
	return start + "–" + day.moment(s.End)
}

func dated(ms int64) string { return (&calendar{"none"}).moment(ms) }

// length spells a number of milliseconds, even one that is too many for a time.Duration.
func length(ms int64) string {
	const day, year = 24 * 3600e3, 365.25 * 24 * 3600e3
	switch {
	case ms >= 2*year:
		return counted(ms/year, "year")
	case ms >= 2*day:
		return counted(ms/day, "day")
	}
	text := (time.Duration(ms) * time.Millisecond).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// goDuration spells at least ms milliseconds as Go code, rounded up by no more than a tenth.
func goDuration(ms int64) string {
	for _, unit := range []struct {
		size int64
		name string
	}{{3600e3, "Hour"}, {60e3, "Minute"}, {1e3, "Second"}} {
		if n := (ms + unit.size - 1) / unit.size; n*unit.size-ms <= ms/10 {
			return fmt.Sprintf("%d*time.%s", n, unit.name)
		}
	}
	return fmt.Sprintf("%d*time.Millisecond", ms)
}

func number[N int | int64](n N) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// listed spells the first few of n items.
func listed(n, few int, item func(i int) string) string {
	var parts []string
	for i := range min(n, few) {
		parts = append(parts, item(i))
	}
	if n > few {
		parts = append(parts, "… "+number(n-few)+" more")
	}
	return strings.Join(parts, ", ")
}

// title names an operator by its number in the plan: #3 Filter "adults".
func title(number int, n *plan.Node) string {
	text := fmt.Sprintf("#%d %s", number, n.Op)
	if n.Name != "" {
		text += " " + strconv.Quote(n.Name)
	}
	return text
}

// A piece is a piece of state that has been copied out of its operator.
type piece struct {
	flow.Held  // without its values
	key, value any
	keyed      bool
	filled     bool
	records    [2][]any // the latest few
	counts     [2]int
}

const fewRecords = job.SampleRecords

// pieceOf takes the values of h through keep.
func pieceOf(h flow.Held, keep func(reflect.Value) any) piece {
	p := piece{Held: flow.Held{Window: h.Window, Waiting: h.Waiting, Timers: h.Timers}}
	if p.keyed = h.Key.IsValid(); p.keyed {
		p.key = keep(h.Key)
	}
	if p.filled = h.Value.IsValid(); p.filled {
		p.value = keep(h.Value)
	}
	for input, records := range h.Records {
		p.counts[input] = len(records)
		for _, v := range records[max(0, len(records)-fewRecords):] {
			p.records[input] = append(p.records[input], keep(v))
		}
	}
	return p
}

// contents spells what a piece of an operator with one or two inputs holds.
func (in Inspector) contents(p piece, twoInputs bool) string {
	var parts []string
	if p.filled {
		parts = append(parts, in.format(p.value))
	}
	for input, records := range p.records {
		if len(records) == 0 {
			continue
		}
		text := counted(p.counts[input], "record") + ": "
		if twoInputs {
			text = number(p.counts[input]) + [...]string{" left: ", " right: "}[input]
		}
		if p.counts[input] > len(records) {
			text += "…, "
		}
		parts = append(parts, text+listed(len(records), fewRecords, func(i int) string { return in.quote(records[i]) }))
	}
	if p.Waiting > 0 {
		parts = append(parts, "count "+number(p.Waiting))
	}
	return strings.Join(parts, "; ")
}

func (c *calendar) timers(timers [2][]int64) string {
	var parts []string
	for clock, times := range timers {
		if len(times) > 0 {
			parts = append(parts, [...]string{"", "clock "}[clock]+listed(len(times), 4, func(i int) string { return c.moment(times[i]) }))
		}
	}
	return strings.Join(parts, "; ")
}

func hasTwoInputs(n *plan.Node) bool { return len(n.Inputs) > 0 && n.Inputs[len(n.Inputs)-1].Port == 1 }
