package display

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runnel-go/runnel/engine"
)

const (
	maxBars   = 20
	maxSeries = 6

	windowStart, windowEnd = "window start", "window end"
)

// A drawing is a view that is a picture in a notebook.
type drawing interface {
	View
	svg() string
}

type lineChart struct {
	title, note string
	timed       bool // x is in milliseconds since 1970
	zone        *time.Location
	series      []series
}

type series struct {
	name   string
	points []point // by x
}

type point struct{ x, y float64 }

type barChart struct {
	title, note string
	bars        []bar
}

type bar struct {
	label string
	value float64
	text  string // the value, exactly
}

// LineChart plots field y against field x, with a line for each value of the
// field by, if that is given. Data is a stream, its results, a slice or a map.
// X may be a number or a time, "window start" or "window end", or "" for the
// row's number. A record that is no struct is "value", and a map has "key" too.
func LineChart(data any, x, y string, by ...string) *Watcher {
	w := newWatcher("LineChart", data, func(record reflect.Type) (plotter, error) {
		if len(by) > 1 {
			return nil, fmt.Errorf("one field can divide the lines, not %d", len(by))
		}
		columns, err := findColumns(record, append([]string{y, x}, by...))
		if err != nil {
			return nil, err
		}
		if !columns[1].ordered() {
			return nil, fmt.Errorf("%s is %s, not a number or a time", x, columns[1].typ)
		}
		return func(rows heldRows) View { return plotLines(rows, columns[1], columns[0], columns[2:]) }, nil
	})
	w.history = true
	return w
}

// BarChart draws a bar for each label, as long as the latest value that came
// with it. Of windowed results it shows the latest window, unless the label is
// "window start" or "window end". Data and fields are as for [LineChart].
func BarChart(data any, label, value string) *Watcher {
	return newWatcher("BarChart", data, func(record reflect.Type) (plotter, error) {
		columns, err := findColumns(record, []string{value, label})
		if err != nil {
			return nil, err
		}
		return func(rows heldRows) View { return plotBars(rows, columns[1], columns[0]) }, nil
	})
}

func plotLines(rows heldRows, x, y column, by []column) View {
	if x.needsWindow() && rows.kind != engine.WindowedResults {
		return x.noWindow()
	}
	chart := &lineChart{title: y.name + " by " + cmp.Or(x.name, "row"), timed: x.typ == timeType, zone: time.UTC}
	var unplottable, crowdedOut int64
	for i := range rows.records.Len() {
		at := x.at(rows, i)
		p := point{number(at), number(y.at(rows, i))}
		if !finite(p.x) || !finite(p.y) {
			unplottable++
			continue
		}
		if chart.timed {
			chart.zone = at.Interface().(time.Time).Location()
		}
		name := ""
		for _, c := range by {
			name = format(c.at(rows, i), maxCellBytes)
		}
		s := slices.IndexFunc(chart.series, func(s series) bool { return s.name == name })
		if s < 0 && len(chart.series) == maxSeries {
			crowdedOut++
			continue
		} else if s < 0 {
			s, chart.series = len(chart.series), append(chart.series, series{name: name})
		}
		chart.series[s].points = append(chart.series[s].points, p)
	}
	for _, s := range chart.series {
		slices.SortStableFunc(s.points, func(a, b point) int { return cmp.Compare(a.x, b.x) })
	}
	slices.SortFunc(chart.series, func(a, b series) int { return strings.Compare(a.name, b.name) })
	chart.note = leftOut(omission{rows.leftOut, "earlier row", ""}, omission{unplottable, "row", " without a finite number"},
		omission{crowdedOut, "row", " of further lines"})
	return chart
}

func plotBars(rows heldRows, label, value column) View {
	if label.needsWindow() && rows.kind != engine.WindowedResults {
		return label.noWindow()
	}
	chart := &barChart{title: value.name + " by " + cmp.Or(label.name, "row")}
	oneWindow := len(rows.windows) > 0 && !label.needsWindow()
	var newest window
	if oneWindow {
		newest = slices.MaxFunc(rows.windows, func(a, b window) int { return cmp.Compare(a[1], b[1]) })
		chart.title += ", " + strings.Join(formatWindow(newest), " to ")
	}
	var unplottable int64
	place, rank := map[string]int{}, map[string]float64{}
	for i := range rows.records.Len() {
		if oneWindow && rows.windows[i][1] != newest[1] {
			continue
		}
		l, v := label.at(rows, i), value.at(rows, i)
		b := bar{format(l, maxCellBytes), number(v), format(v, maxCellBytes)}
		if !finite(b.value) {
			unplottable++
		} else if at, ok := place[b.label]; ok {
			chart.bars[at] = b
		} else {
			place[b.label], rank[b.label] = len(chart.bars), number(l)
			chart.bars = append(chart.bars, b)
		}
	}

	extra := omission{int64(max(0, len(chart.bars)-maxBars)), "smaller bar", ""}
	if label.ordered() {
		slices.SortStableFunc(chart.bars, func(a, b bar) int { return cmp.Compare(rank[a.label], rank[b.label]) })
		chart.bars, extra.noun = chart.bars[extra.count:], "earlier bar"
	} else if rows.kind != engine.AppendedResults || extra.count > 0 {
		slices.SortStableFunc(chart.bars, func(a, b bar) int { return cmp.Compare(b.value, a.value) })
		chart.bars = chart.bars[:min(maxBars, len(chart.bars))]
	}
	unheld := omission{rows.leftOut, "earlier row", ""}
	if rows.kind == engine.RollingResults {
		unheld.noun = "later key"
	}
	chart.note = leftOut(extra, unheld, omission{unplottable, "row", " without a finite number"})
	return chart
}

// Histogram charts how often each value occurs, in at most 20 bins of one width.
// A job's histogram accumulators are shown in this way without being asked.
func Histogram(counts map[int]int) View { return histogram("", counts) }

func histogram(title string, counts map[int]int) *barChart {
	chart := &barChart{title: title}
	if len(counts) == 0 {
		return chart
	}
	values := slices.Sorted(maps.Keys(counts))
	low, high := values[0], values[len(values)-1]
	width := 1
	binOf := func(v int) int { return v/width + min(0, cmp.Compare(v%width, 0)) } // rounds down
	for step := 0; uint(binOf(high)-binOf(low)) >= maxBars; step++ {
		width = []int{width * 2, width / 2 * 5, width * 2}[step%3] // 2, 5, 10, 20, …
	}
	totals := make([]int, binOf(high)-binOf(low)+1)
	for _, v := range values {
		totals[binOf(v)-binOf(low)] += counts[v]
	}
	for i, total := range totals {
		from, to := low, high // the outer bins stop at the data, so that they cannot overflow
		if i > 0 {
			from = (binOf(low) + i) * width
		}
		if i < len(totals)-1 {
			to = (binOf(low)+i+1)*width - 1
		}
		label := strconv.Itoa(from)
		if to > from {
			label += " to " + strconv.Itoa(to)
		}
		chart.bars = append(chart.bars, bar{label, float64(total), strconv.Itoa(total)})
	}
	return chart
}

// accumulatorView is a table of accumulators, with the histograms as charts below it.
func accumulatorView(results map[string]any) View {
	plain, charts := map[string]any{}, Group{}
	for _, name := range slices.Sorted(maps.Keys(results)) {
		if counts, ok := results[name].(map[int]int); ok {
			charts = append(charts, histogram(name, counts))
		} else {
			plain[name] = results[name]
		}
	}
	return append(Group{accumulatorTable(plain, 0, len(plain))}, charts...)
}

// An omission is something that a chart does not show.
type omission struct {
	count           int64
	noun, qualifier string
}

func leftOut(omissions ...omission) string {
	var parts []string
	for _, o := range omissions {
		if o.count > 0 {
			parts = append(parts, Count(o.count, o.noun)+o.qualifier+" left out")
		}
	}
	return strings.Join(parts, separator)
}

// finite leaves room for the difference of any two numbers that it accepts.
func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64/16 }
