package engine_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/runnel-go/runnel/engine"
)

type sale struct {
	Day      time.Time
	ItemName string
	Price    float64
	Count    *int `csv:"qty" json:"qty"`
}

func fileOf(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "data")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, text)
	_ = w.Close() // a buffer takes everything
	return packed.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []sale{{time.Date(2024, 4, 3, 0, 0, 0, 0, time.UTC), "café", 1234.5, new(2)}, {time.Date(2024, 4, 25, 0, 0, 0, 0, time.UTC), "tea", 0.25, nil}}
	clean := "day,item_name,price,qty\n2024-04-03,café,1234.5,2\n2024-04-25,tea,0.25,\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for _, text := range []string{
		clean, "\ufeff" + clean, wide, gzipped(clean), gzipped(wide), with("\n", "\r\n"), with("\n", "\r"), with(",", "\t"), with(",", " , "),
		with(",", ";", "1234.5", "1.234,5", ".", ","), with("1234.5", `"1,234.50"`), with("tea", ` "tea" `), with("é", "e\u0301"), with(",2\n", ",2.0\n"),
		"Sales, April\n\n" + with("\n", "\n,,,\n \n"), "sep=;\n" + with(",", ";"), with("item_name", "ITEM NAME", "\n", ",\n"),
		with("2024-04-03", "03/04/2024", "2024-04-25", "25/04/2024"), with("2024-04-03", "4/3/24", "2024-04-25", "4/25/24"),
		with("2024-04-03", "03.04.2024 00:00", "2024-04-25", "25 April 2024"),
	} {
		for _, parallelism := range []int{1, 4} {
			got := collect[sale](t, local().SetParallelism(parallelism).ReadCSV(fileOf(t, text), sale{}))
			slices.SortFunc(got, func(a, b sale) int { return a.Day.Compare(b.Day) })
			equal(t, got, want)
		}
	}
	first, second := `{"day":"03/04/2024","item_name":"caf\u00e9","price":1.2345e3,"qty":2,"x":[{}]}`, `{"Price":"0.25","ITEMNAME":"tea","day":"25/04/2024","qty":null}`
	for _, text := range []string{first + "\r\n\r\n" + second, "\ufeff[" + first + "," + second + "]", gzipped("[\n" + first + ",\n" + second + "\n]\n"), strings.ReplaceAll(first+second, ",", ",\n")} {
		equal(t, collect[sale](t, local().ReadJSON(fileOf(t, text), sale{})), want)
	}
	equal(t, collect[sale](t, local().ReadCSV(fileOf(t, "45385|caf\xe9|1234,500|2\n45407|tea|0,25|"), sale{},
		engine.Columns("day", "itemname", "price", "qty"), engine.Encoding("windows-1252"), engine.TimeLayout("excel"))), want)
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	const header = "day,itemname,price\n"
	for text, message := range map[string]string{
		header + "03/04/2024,a,1\n":                                                `line 2, column "day": "03/04/2024" may have the day or the month first; say which with engine.DayFirst()`,
		header + "25/04/2024,a,1\n04/25/2024,a,1\n":                                `line 3, column "day": "04/25/2024" has its day and month the other way round`,
		header + "2024-02-30,a,1\n":                                                `"2024-02-30" is not a date that exists`,
		header + "45385,a,1\n":                                                     `engine.TimeLayout("unix")`,
		header + "2024-04-03,\"a\nb\",1\n2024-04-03,a,\n":                          `line 4, column "price": there is no value`,
		header + "2024-04-03,a,1 kg\n":                                             `"1 kg" is not a number`,
		header + "2024-04-03,a,1,5\n":                                              "line 2: the row has 4 cells, but the header has 3",
		header + "2024-04-03,\"a,1\n2024-04-03,b,1\n":                              "line 2: a quote opens a cell that is never closed",
		header + "2024-04-03,caf\xe9,1\n":                                          "engine.Encoding(",
		header + "x,\"" + strings.Repeat("\n", 100_001):                            "line 2: a row has more than the limit of 100000 lines",
		header + "x,\"" + strings.Repeat(strings.Repeat("long", 256)+"\n", 16<<10): "line 2: a record is longer than the limit of 16 MiB",
		"day;itemname;price\n2024-04-03;a;1.234\n":                                 "engine.DecimalPoint() or engine.DecimalComma()",
		"day,item,price\n":                                                         `line 1: there is no column for ItemName; the columns are "day", "item", "price"`,
		gzipped(header + "2024-04-03,a,1\n")[:40]:                                  "unexpected EOF",
		`{"day":"2024-04-03","itemname":"a"}`:                                      `line 1, column "Price": the key is missing`,
		`{"day":"2024-04-03","itemname":"a","price":null}`:                         "make the field Price a *float64",
		`{"day":"2024-04-03","itemname":"a","price":1} {}`:                         "more after the value",
		`[{"day":"2024-04-03","itemname":"a","price":1},{"`:                        "line 1: the JSON is cut short",
	} {
		read := local().ReadCSV
		if strings.IndexAny(text, "[{") == 0 {
			read = local().ReadJSON
		}
		path := fileOf(t, text)
		failsWith(t, read(path, sale{}).Collect(new([]sale)), path, message)
	}
}

func TestBadRowsGoToASideOutput(t *testing.T) {
	env, path := local(), fileOf(t, "key,time,value\na,1,2\nb,3,x\nc,5,6\n")
	rows := env.ReadCSV(path, event{}, engine.BadRowsTo("bad"))
	failsWith(t, rows.Collect(new([]event)), "they would vanish")
	var good []event
	var bad []engine.BadRow
	rows.AddSink(func(e event) { good = append(good, e) })
	rows.SideOutput("bad", engine.BadRow{}).AddSink(func(b engine.BadRow) { bad = append(bad, b) })
	_, err := env.Execute()
	must(t, err)
	equal(t, good, []event{{"a", 1, 2}, {"c", 5, 6}})
	equal(t, bad, []engine.BadRow{{File: path, Line: 3, Column: "value", Text: "b,3,x", Reason: `"x" is not a number`}})
}

func printed[T any](records []T) (lines []string) {
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("%#v", r))
	}
	return sorted(lines)
}

// Each run fails at a random record, and the next resumes at another parallelism.
func TestFilesAreCopiedExactlyOnce(t *testing.T) {
	for seed := range uint64(5) {
		r, want := rand.New(rand.NewPCG(seed, 6)), []event{}
		var table, lines bytes.Buffer
		w := csv.NewWriter(&table)
		must(t, w.Write([]string{"key", "time", "value"}))
		for i := range int64(600) {
			e := event{[]string{"plain", "a,b", "x\n7,8,9\ny", `say "hi"`, "\"\n\"", " pad", ""}[r.IntN(7)], i, -i}
			must(t, errors.Join(w.Write([]string{e.Key, fmt.Sprint(i), fmt.Sprint(-i)}), json.NewEncoder(&lines).Encode(e)))
			want = append(want, e)
		}
		w.Flush()
		array, err := json.Marshal(want)
		must(t, err)
		path := fileOf(t, []string{table.String(), gzipped(table.String()), lines.String(), string(array), lines.String()}[seed%5])
		format := []engine.Format{engine.CSV(event{}), engine.CSV(event{}), engine.JSON(event{}), engine.JSON(event{}), func(file io.Reader, emit func(event)) (err error) {
			for d, e := json.NewDecoder(file), (event{}); d.More() && err == nil; emit(e) {
				err = d.Decode(&e)
			}
			return err
		}}[seed%5]
		out, checkpoints := t.TempDir(), t.TempDir()
		for attempt := 0; attempt == 0 || err != nil; attempt++ {
			var left atomic.Int64
			left.Store(int64(100 + r.IntN(100) + 50*attempt))
			env := local().SetParallelism(1+r.IntN(4)).EnableCheckpointing(time.Millisecond, checkpoints)
			env.ReadFile(format, path).Filter(func(event) (bool, error) {
				if time.Sleep(50 * time.Microsecond); left.Add(-1) == 0 {
					return false, errors.New("crash")
				}
				return true, nil
			}).SinkTo(engine.FileSink(out, engine.AsCSV(), engine.RollAtSize(3000)))
			if _, err = env.Execute("copy"); err != nil {
				failsWith(t, err, "crash")
			}
		}
		equal(t, printed(collect[event](t, local().ReadCSV(out, event{}))), printed(want))
		hidden, err := filepath.Glob(filepath.Join(out, ".*"))
		must(t, err)
		equal(t, hidden, nil)
	}
}

func TestFileSinkKeepsEarlierOutputAndDisarmsFormulas(t *testing.T) {
	dir := t.TempDir()
	for run, keys := range [][]string{{"=1+1", "@x", " -A1", "a;=B1", "a; @SUM(1)", "a;-2+cmd|x!A0"}, {"-5", "plain", "thanks, @team; - great!", "x, = y"}} {
		env := local()
		env.FromCollection(keys).Map(func(key string) event { return event{key, 0, -3} }).SinkTo(engine.FileSink(dir, engine.AsCSV()))
		stderr := captured(t, &os.Stderr, func() { must(t, attempt(env)) })
		equal(t, strings.Contains(stderr, "already holds the output of an earlier run (part files: 1)"), run == 1)
	}
	equal(t, collect[string](t, local().ReadTextFile(dir)), []string{
		"Key,Time,Value", "'=1+1,0,-3", "'@x,0,-3", `"' -A1",0,-3`, `"a;'=B1",0,-3`, `"a; '@SUM(1)",0,-3`, `"a;'-2+cmd|x!A0",0,-3`,
		"Key,Time,Value", "-5,0,-3", "plain,0,-3", `"thanks, @team; - great!",0,-3`, `"x, = y",0,-3`,
	})
	env := local()
	env.FromData(struct{ hidden int }{1}).SinkTo(engine.FileSink(dir, engine.AsJSON()))
	_, err := env.Execute()
	failsWith(t, err, "JSON would leave out the field hidden")
}

func TestWatchingFollowsGrowthAndRotation(t *testing.T) {
	for _, watched := range []string{"app.log", ""} {
		dir := t.TempDir()
		log := filepath.Join(dir, "app.log")
		add := func(path, text string) {
			file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
			must(t, err)
			fmt.Fprint(file, text)
			must(t, file.Close())
		}
		results, next := live(t, local().ReadTextFile(filepath.Join(dir, watched), engine.Watch(ms(5)), engine.PathFilter(func(path string) bool { return !strings.HasSuffix(path, ".tmp") })))
		add(filepath.Join(dir, "x.tmp"), "unwanted\n")
		add(log, "one\ntw")
		equal(t, next(), any("one"))
		add(log, "o\r")
		equal(t, next(), any("two"))
		add(log, "\nthree")
		must(t, os.Rename(log, log+".1"))
		equal(t, next(), any("three"))
		add(log, "four\n")
		equal(t, next(), any("four"))
		must(t, os.Truncate(log, 0))
		add(log, "five\n")
		equal(t, next(), any("five"))
		add(log+"~.tmp", "five\nsix\n") // as an editor saves
		must(t, os.Rename(log+"~.tmp", log))
		equal(t, next(), any("six"))
		results.Cancel()
		<-results.Job().Done()
	}
}

func TestSchemaOfWhatIsNoTable(t *testing.T) {
	_, err := engine.InferSchema(fileOf(t, strings.Repeat("GET / (Mac; Intel)\nGET /a (X11; Linux; rv:1)\n", 20)))
	failsWith(t, err, "is no table", "ReadTextFile")
	text, err := engine.InferSchema(fileOf(t, "a,2.5\nb,3.5\n"))
	must(t, err)
	equal(t, strings.Contains(text, `// Line 1 is taken for the header, but holds "2.5"`), true)
}

func TestSchemaGoesByTheFileName(t *testing.T) {
	named := func(name, content string) string {
		path := filepath.Join(t.TempDir(), name)
		must(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	_, err := engine.InferSchema(named("a.JSONL.gz", gzipped("// exported\n{\"id\":1}\n")))
	failsWith(t, err, "line 1", "not valid JSON")
	text, err := engine.InferSchema(named("a.csv", "[id],[name]\n1,a\n"))
	must(t, err)
	text, _, _ = strings.Cut(strings.Join(strings.Fields(strings.ReplaceAll(text, "`", "")), " "), "(")
	equal(t, text, `type Row struct { ID int64 csv:"[id]" Name string csv:"[name]" } rows := env.ReadCSV`)
}

func TestSchema(t *testing.T) {
	path := fileOf(t, "Title\nzip;when;temp max;n\n01234;03/04/2024;1,5;\n99999;04/04/2024;2;7\n")
	text, err := engine.InferSchema(path)
	must(t, err)
	equal(t, strings.Join(strings.Fields(strings.ReplaceAll(text, "`", "")), " "), `type Row struct { Zip string csv:"zip" When time.Time csv:"when" TempMax float64 csv:"temp max" N *int64 csv:"n" } `+
		`// "when": "03/04/2024" may have the day or the month first; say which with engine.DayFirst() or engine.MonthFirst() rows := env.ReadCSV(`+strconv.Quote(path)+", Row{})")
	text, err = engine.InferSchema(fileOf(t, `[{"id":"1","geo":{"lat":1},"tags":["a"]},{"id":"2","geo":{"lat":1.5},"ok":true}]`))
	must(t, err)
	text, _, _ = strings.Cut(strings.Join(strings.Fields(strings.ReplaceAll(text, "`", "")), " "), "(")
	equal(t, text, `type Row struct { ID string json:"id" Geo struct { Lat float64 json:"lat" } json:"geo" Tags []string json:"tags" Ok *bool json:"ok" } rows := env.ReadJSON`)
}

type trade struct {
	At     time.Time `json:"at"`
	Symbol string    `json:"symbol"`
	Price  float64   `json:"price"`
	Size   int64     `json:"size"`
	Venue  string    `json:"venue"`
}

// BenchmarkRead reads 64 MB, or as many as RUNNEL_BENCH_MB says.
func BenchmarkRead(b *testing.B) {
	megabytes, err := strconv.Atoi(os.Getenv("RUNNEL_BENCH_MB"))
	if err != nil {
		megabytes = 64
	}
	plainCSV := func(file io.Reader) (total int64) {
		r := csv.NewReader(file)
		r.ReuseRecord = true
		_, _ = r.Read() // the header
		for cells, err := r.Read(); err == nil; cells, err = r.Read() {
			t := trade{Symbol: cells[1], Venue: cells[4]}
			t.At, _ = time.Parse(time.RFC3339, cells[0])
			t.Price, _ = strconv.ParseFloat(cells[2], 64)
			t.Size, _ = strconv.ParseInt(cells[3], 10, 64)
			total += t.Size
		}
		return total
	}
	plainJSON := func(file io.Reader) (total int64) {
		for lines := bufio.NewScanner(file); lines.Scan(); {
			var t trade
			must(b, json.Unmarshal(lines.Bytes(), &t))
			total += t.Size
		}
		return total
	}
	for _, c := range []struct {
		name, header, row string
		format            engine.Format
		plain             func(io.Reader) int64
	}{
		{"csv", "at,symbol,price,size,venue\n", "%s,SYM%d,%.2f,%d,New York\n", engine.CSV(trade{}), plainCSV},
		{"quoted", "at,symbol,price,size,venue\n", `"%s","SYM%d","%.2f","%d","New York, NY"` + "\n", engine.CSV(trade{}), plainCSV},
		{"json", "", `{"at":"%s","symbol":"SYM%d","price":%.2f,"size":%d,"venue":"New York"}` + "\n", engine.JSON(trade{}), plainJSON},
	} {
		b.Run(c.name, func(b *testing.B) {
			var chunk []byte
			var want int64
			for i := int64(0); len(chunk) < 1e6; i++ {
				chunk, want = fmt.Appendf(chunk, c.row, time.Unix(1.7e9+i, 0).UTC().Format(time.RFC3339), i%500, float64(i)/7, i%1000), want+i%1000*int64(megabytes)
			}
			file, err := os.OpenFile(fileOf(b, c.header), os.O_APPEND|os.O_RDWR, 0)
			must(b, err)
			defer func() { must(b, file.Close()) }()
			for range megabytes {
				_, err = file.Write(chunk)
				must(b, err)
			}
			measure := func(name string, total func() int64) {
				b.Run(name, func(b *testing.B) {
					for b.SetBytes(int64(megabytes * len(chunk))); b.Loop(); {
						equal(b, total(), want)
					}
				})
			}
			measure("plain", func() int64 { return c.plain(bufio.NewReaderSize(io.NewSectionReader(file, 0, 1<<62), 64<<10)) })
			measure("runnel", func() (total int64) {
				env := local()
				env.ReadFile(c.format, file.Name()).AddSink(engine.SinkFunc(func(t trade) { total += t.Size }))
				_, err := env.Execute()
				must(b, err)
				return total
			})
		})
	}
}
