package interp

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The secret is a number, so that it can be parsed too.
const exportSecret = "7305918264"

func setSecret(t *testing.T, secret, file string) {
	t.Helper()
	t.Setenv("RUNNEL_TEST_SECRET", secret)
	t.Setenv("RUNNEL_TEST_FILE", file)
	if err := os.WriteFile(file, []byte(secret), 0o600); err != nil {
		t.Fatal(err)
	}
}

// exportWithoutSecret exports the session, and fails if the secret is in the message or in one of the program's files.
func exportWithoutSecret(t *testing.T, s *Session) (dir, message string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "job")
	message = tryExport(t, s, dir, "")
	if strings.Contains(message, exportSecret) {
		t.Errorf("the message holds the secret: %s", message)
	}
	if strings.HasPrefix(message, "error") {
		return dir, message
	}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		if strings.Contains(string(text), exportSecret) {
			t.Errorf("%s holds the secret:\n%.3000s", path, text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return dir, message
}

func TestExportReadsSecretsWhenItRuns(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	setSecret(t, exportSecret, file)
	s := newSession(t, Options{Compile: CompileNever})
	mustRun(t, s, "", `const name = "RUNNEL_TEST_SECRET"
type Config struct{ Password string }
func (c *Config) Load() { c.Password = os.Getenv(name) }
func getSecret() string { return os.Getenv(name) }`)
	var values []string
	for _, c := range []struct{ cells, value string }{
		{`direct := os.Getenv(name)`, `direct`},
		{`looked, found := os.LookupEnv(name)`, `looked`},
		{`expanded := os.ExpandEnv("$" + name)`, `expanded`},
		{`var listed string | for _, pair := range os.Environ() { if v, ok := strings.CutPrefix(pair, name+"="); ok { listed = v } }`, `listed`},
		{`prefix := fmt.Sprint(rand.Intn(9)) | joined := prefix + direct`, `joined[1:]`},
		{`formatted := fmt.Sprintf("%s", direct)`, `formatted`},
		{`config := Config{direct}`, `config.Password`},
		{`byName := map[string]string{} | byName["a"] = getSecret()`, `byName["a"]`},
		{`many := make([]string, 300) | for i := range many { many[i] = direct }`, `many[299]`},
		{`number, _ := strconv.ParseInt(direct, 10, 64)`, `number`},
		{`var later string | later = getSecret() | copied := later | later = ""`, `copied`},
		{`inner := &Config{} | outer := []*Config{inner} | inner.Load()`, `outer[0].Password`},
		{`var target string | pointer := &target | *pointer = getSecret()`, `target`},
		{`var source string | alias := &source | source = getSecret()`, `*alias`},
		{`var stored string | store := func(v string) { stored = v } | store(getSecret())`, `stored`},
		{`var held *Config | hold := func(c *Config) { held = c } | given := &Config{} | hold(given) | given.Load()`, `held.Password`},
		{`get := func() func() *Config { c := &Config{}; return func() *Config { return c } }() | first := get() | second := get() | first.Load()`, `second.Password`},
		{`read := func() string { return os.Getenv(name) } | returned := read()`, `returned`},
		{fmt.Sprintf(`raw, _ := os.ReadFile(%q) | text := string(raw)`, file), `text`},
		{`opened, _ := os.Open(os.Getenv("RUNNEL_TEST_FILE")) | all, _ := io.ReadAll(opened) | opened.Close()`, `string(all)`},
	} {
		for cell := range strings.SplitSeq(c.cells, " | ") {
			mustRun(t, s, "", cell)
		}
		values = append(values, c.value)
	}
	mustRun(t, s, "", "env.FromData(1).Map(func(int) string { return fmt.Sprintln("+strings.Join(values, ", ")+") }).Print()\nenv.Execute()")
	dir, message := exportWithoutSecret(t, s)
	setSecret(t, "42", file)
	actual, expected := strings.TrimSpace(runExported(t, dir)), strings.TrimSpace(strings.Repeat("42 ", len(values)))
	if actual != expected {
		t.Errorf("the program printed %q, expected %q; the export said:\n%s", actual, expected, message)
	}
}

func TestExportKeepsSecretsOut(t *testing.T) {
	setSecret(t, exportSecret, filepath.Join(t.TempDir(), "secret"))
	const job = ` | env.FromData(1).Map(func(int) string { return fmt.Sprint(value) }).Print()`
	for _, c := range []struct{ cells, expected string }{
		{`value := getSecret() | env.FromSource(kafka.Source("localhost:1", "topic", kafka.SASL("PLAIN", "user", value))).Print()`, "calls os.Getenv when it runs"},
		{`value := getSecret() + time.Now().String()` + job, "value cannot be exported: it depends on os.Getenv in cell 2:1"},
		{`value, start := getSecret(), time.Now()` + job, "calls os.Getenv when it runs"},
		{`var value []string | env.FromData(getSecret()).Collect(&value)` + job, "value cannot be exported"},
		{`var value string | env.FromData(getSecret()).AddSink(func(v string) { value = v }) | env.Execute()` + job, "value cannot be exported"},
		{`var value string | feed, done := make(chan string), make(chan bool) | go func() { value = <-feed; close(done) }() | feed <- getSecret() | <-done` + job,
			"value cannot be exported"},
		{`n, _ := strconv.Atoi(getSecret()[:1]) | func run() { env.SetParallelism(n).FromData(1).Print(); env.Execute() } | run() | value := 1` + job,
			"env cannot be exported: its settings"},
		{`value := getSecret() | value = strings.Repeat("a", 2)` + job, "exported the sinks"},
	} {
		s := newSession(t, Options{Compile: CompileNever})
		mustRun(t, s, "", `func getSecret() string { return os.Getenv("RUNNEL_TEST_SECRET") }`)
		for cell := range strings.SplitSeq(c.cells, " | ") {
			mustRun(t, s, "", cell)
		}
		if _, message := exportWithoutSecret(t, s); !strings.Contains(message, c.expected) {
			t.Errorf("%s\nthe export said %s\nexpected %s", c.cells, message, c.expected)
		}
	}
}
