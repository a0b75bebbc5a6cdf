package console

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// declared reads the source, so that there is no list to forget a constant in.
func declared(t *testing.T) (remedies []remedy.Remedy) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "../../../internal/remedy/remedy.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok || len(spec.Values) == 0 || spec.Names[0].Name == "LogKey" {
			continue
		}
		value, err := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
		if err != nil {
			t.Fatal(err)
		}
		remedies = append(remedies, remedy.Remedy(value))
	}
	return remedies
}

func TestEveryRemedyHasAWording(t *testing.T) {
	remedies := declared(t)
	if len(remedies) != len(wordings) {
		t.Errorf("%d remedies have %d wordings", len(remedies), len(wordings))
	}
	for _, r := range remedies {
		w := wordings[r]
		if w.text == "" {
			t.Errorf("%s has no wording", r)
		}
		if w.inJob != "" && jobKeys[w.flag] == "" {
			t.Errorf("%s has no key in a job", r)
		}
	}
}

func TestAHintNamesOnlyAFlagThatTheCommandHas(t *testing.T) {
	errs := map[error]string{
		contract.ErrNoContract: "contract", app.ErrWouldDecrypt: "decrypt", app.ErrTable: "as-files",
		ports.ErrExists: "no-clobber",
	}
	for r, w := range wordings {
		if w.flag != "" {
			errs[remedy.New("it failed", r)] = w.flag
		}
	}
	for err, flag := range errs {
		report := func(hints Hints) string {
			var out strings.Builder
			Report(&out, "holonomy", hints, err, false)
			return out.String()
		}
		having := &cobra.Command{}
		having.Flags().String(flag, "", "")
		if got := report(FlagHints(having)); !strings.Contains(got, "--"+flag) {
			t.Errorf("%q does not name --%s", got, flag)
		}
		if got := report(FlagHints(&cobra.Command{})) + report(JobHints()); strings.Contains(got, "--") {
			t.Errorf("%q names a flag", got)
		}
	}
}

func TestAnUnknownRemedyIsPassedOver(t *testing.T) {
	if got := JobHints().For("of_a_later_version sweep"); len(got) != 1 || got[0] != "run 'holonomy sweep'" {
		t.Errorf("got %q", got)
	}
}
