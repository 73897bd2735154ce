"""Jupyter's own conformance tests."""
import jupyter_kernel_test


class Protocol(jupyter_kernel_test.KernelTests):
    kernel_name = "runnel"
    language_name = "go"
    file_extension = ".go"

    # These test features that a kernel may leave out, and Runnel does.
    test_clear_output = test_pager = None

    code_hello_world = 'fmt.Println("hello, world")'
    code_stderr = 'fmt.Fprintln(os.Stderr, "oops")'
    code_generate_error = 'panic("oops")'
    code_inspect_sample = "strings.Fields"
    completion_samples = [{"text": "strings.ToUp", "matches": {"ToUpper", "ToUpperSpecial"}}]
    complete_code_samples = ["1", "func f() {\n}", ":jobs"]
    incomplete_code_samples = ["func f() {", "env.FromData(1).", "s := `a"]
    code_execute_result = [
        {"code": "6*7", "result": "42"},
        {"code": 'display.HTML("<b>x</b>")', "mime": "text/html", "result": "<b>x</b>"},
    ]
    code_display_data = [
        {"code": 'display.Show(display.Markdown("*x*"))', "mime": "text/markdown"},
        {"code": "env.FromData(1, 2).CollectAsync()", "mime": "text/html"},
        {"code": 'display.LineChart(env.FromData(1, 2), "", "value")', "mime": "image/svg+xml"},
    ]
    code_history_pattern = "6?7"
    supported_history_operations = ("tail", "range", "search")
