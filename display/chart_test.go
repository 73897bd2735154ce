package display

import (
	"encoding/xml"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/runnel-go/runnel/engine"
)

type quote struct {
	At     time.Time
	Symbol string
	Price  float64
}

func quotes() []quote {
	at := func(second int) time.Time { return time.Date(2025, 6, 1, 12, 0, second, 0, time.UTC) }
	return []quote{{at(0), "a", 4}, {at(1), "b", 8}, {at(11), "a", 2}, {at(12), "b", 1}, {at(13), "b", 3}}
}

// chartOf runs a watcher's job to its end.
func chartOf(t *testing.T, w *Watcher) View {
	if w.Job() == nil {
		return Of(w)
	}
	live, err := w.Start()
	if err != nil {
		t.Fatal(err)
	}
	<-w.Job().Done()
	snapshot := live.Snapshot()
	return snapshot.View(0, snapshot.Rows)
}

func TestChartsAsText(t *testing.T) {
	stream := engine.CreateLocalEnvironment().FromCollection(quotes()).AssignTimestampsAndWatermarks(engine.MonotonousTimestamps("At"))
	windowed := stream.KeyBy("Symbol").Window(engine.TumblingEventTimeWindows(10 * time.Second)).Sum("Price")
	for _, c := range []struct {
		chart *Watcher
		want  string
	}{
		{BarChart(quotes(), "Symbol", "Price"), "Price by Symbol\na │████████ 2\nb │████████████ 3\n"},
		{BarChart(stream.KeyBy("Symbol").Sum("Price"), "Symbol", "Price"), "Price by Symbol\nb │███████████ 12\na │█████▌ 6\n"},
		{BarChart(stream.KeyBy("Symbol").Sum("Price"), "Symbol", "Price").Rows(2), "Price by Symbol\nb │████████████ 8\na │██████ 4\n"},
		{BarChart(windowed, "Symbol", "Price"), "Price by Symbol, 2025-06-01 12:00:10 to 2025-06-01 12:00:20\nb │████████████ 4\na │██████ 2\n"},
		{BarChart(map[int]float64{2: -1, 1: 1, 3: math.NaN()}, "key", "value"), "value by key\n1 │     ██████ 1\n2 │█████▌ -1\n1 row without a finite number left out\n"},
		{BarChart([]*quote{nil}, "Symbol", "Price"), "Price by Symbol\nnothing to chart\n1 row without a finite number left out\n"},
		{LineChart(stream, "At", "Cost"), "LineChart: display.quote has no field \"Cost\"; it has At, Symbol, Price\n"},
		{LineChart(stream, "Symbol", "Price"), "LineChart: Symbol is string, not a number or a time\n"},
		{LineChart(stream, "At", "At"), "LineChart: At is time.Time, not a number\n"},
		{LineChart(7, "", "value"), "LineChart: the data must be a stream, its results, a slice or a map, but is int\n"},
		{LineChart(stream, "window end", "Price"), "there is no \"window end\" to chart: these rows are not the results of windows\n"},
		{Watch(stream).Rows(0), "Rows: the number must be positive, but is 0\n"},
	} {
		if got := Render(chartOf(t, c.chart), Layout{Width: 17}); got != c.want {
			t.Errorf("got\n%swant\n%s", got, c.want)
		}
	}

	rolling := chartOf(t, LineChart(stream.KeyBy("Symbol").Sum("Price"), "", "Price", "Symbol")).(*lineChart)
	if b := rolling.series[1]; b.name != "b" || len(b.points) != 3 || b.points[2] != (point{5, 12}) {
		t.Errorf("a line of rolling results is %v", b)
	}
	long := chartOf(t, LineChart(engine.CreateLocalEnvironment().FromSequence(1, 1e6), "", "value")).(*lineChart)
	if first := long.series[0].points[0]; long.note != "990,000 earlier rows left out" || first != (point{990_001, 990_001}) {
		t.Errorf("a long line starts at %v, and says %q", first, long.note)
	}
}

func TestHistogramBins(t *testing.T) {
	for _, c := range []struct {
		counts      map[int]int
		first, last bar
	}{
		{map[int]int{3: 1, 5: 2}, bar{"3", 1, "1"}, bar{"5", 2, "2"}},
		{map[int]int{-7: 2, -6: 1, -5: 9, 52: 4}, bar{"-7 to -6", 3, "3"}, bar{"50 to 52", 4, "4"}},
		{map[int]int{math.MinInt: 1, math.MaxInt: 2}, bar{"-9223372036854775808 to -9000000000000000001", 1, "1"}, bar{"9000000000000000000 to 9223372036854775807", 2, "2"}},
	} {
		if bars := histogram("", c.counts).bars; len(bars) > maxBars || bars[0] != c.first || bars[len(bars)-1] != c.last {
			t.Errorf("%v gives %v", c.counts, bars)
		}
	}
}

func TestChartsOfAwkwardNumbersAreWellFormed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []float64{0, 1, -1, 0.1, 0.3, 1e-9, 5e-324, 1e15, 1e15 + 1, 1e300, -1e307, math.MaxFloat64, math.Inf(1), math.NaN()}
	pick := func() float64 { return numbers[random.IntN(len(numbers))] }
	type row struct {
		X, Y float64
		At   time.Time
		Name string
	}
	for range 500 {
		rows := make([]row, random.IntN(4))
		for i := range rows {
			rows[i] = row{pick(), pick(), time.UnixMilli(random.Int64() >> random.IntN(64)), "<a>&\x00\xff\ufffe\x1b"[:random.IntN(11)]}
		}
		for _, w := range []*Watcher{LineChart(rows, "X", "Y", "Name"), LineChart(rows, "At", "Y"), BarChart(rows, "Name", "Y")} {
			svg, text := Bundle(Of(w))[MediaSVG], Render(Of(w), Layout{Width: 1 + random.IntN(100)})
			var err error
			for decoder := xml.NewDecoder(strings.NewReader(svg)); err == nil; {
				_, err = decoder.Token()
			}
			if !errors.Is(err, io.EOF) || svg == "" || strings.Contains(svg+text, "NaN") || strings.ContainsAny(text, "\x00\x1b") || len(svg) > 8<<10 {
				t.Fatalf("%v: %v\n%.2000s\n%s", rows, err, svg, text)
			}
		}
	}
}

func TestThinningKeepsSpikes(t *testing.T) {
	values := make([]int, 100_000)
	values[54_321] = 9
	chart := Of(LineChart(values, "", "value")).(*lineChart)
	x, _ := chart.axes(5, 5)
	kept, top := thinned(chart.series[0].points, x, 100), 0.0
	for _, p := range kept {
		top = max(top, p.y)
	}
	if len(kept) > 404 || top != 9 {
		t.Errorf("%d points, the highest %v", len(kept), top)
	}
}

func TestBundle(t *testing.T) {
	const attack = `<script>"&`
	table := &Table{Columns: []Column{{Name: attack}}, Rows: [][]string{{attack}}, Footer: attack}
	page := Bundle(Frame{Group{table, Text(attack)}, Status{Stats: engine.JobStats{Mode: attack}}})[MediaHTML]
	if strings.Contains(page, "<script") || strings.Count(page, "&lt;script&gt;&#34;&amp;") != 5 {
		t.Errorf("data is not escaped in %s", page)
	}
	for _, c := range []struct {
		view        View
		media, want string
	}{
		{HTML("<b>"), MediaHTML, "<b>"}, {Markdown("*a*"), MediaMarkdown, "*a*"}, {SVG("<svg/>"), MediaSVG, "<svg/>"},
		{PNG([]byte("\x89PNG")), MediaPNG, "iVBORw=="}, {PNG([]byte("\x89PNG")), MediaText, "[image/png, 4 bytes; a notebook shows it]"},
		{Text("<b>"), MediaHTML, ""},
	} {
		if got := Bundle(c.view)[c.media]; got != c.want {
			t.Errorf("%s of %v is %q", c.media, c.view, got)
		}
	}
}
