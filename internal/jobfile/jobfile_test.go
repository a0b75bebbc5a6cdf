package jobfile

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/internal/config"
	"github.com/holonomy-go/holonomy/internal/config/configtest"
)

const jobText = "purpose: p\nkms:\n  key_id: k\njobs:\n  - name: a\n    source: in\n    target: out\n"

func TestAJobFileSavedOnWindows(t *testing.T) {
	m := configtest.NewMachine(t)
	text := jobText + "    partition_by: day\n    on_invalid: Quarantine\n    quarantine: bad\n" +
		"    max_invalid: 5%\n    file_size: 1MiB\n    null_texts: [NA]\n"
	f, err := Load(m.Write("jobs.yaml", "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")))
	m.OK(err)
	want := []batch.Job{{
		Name: "a", Purpose: "p", Source: "in", Target: "out", Dir: m.Work, PartitionBy: []string{"day"},
		Quarantine: "bad", MaxInvalid: 0.05, FileBytes: 1 << 20, NullTexts: []string{"NA"},
	}}
	c, err := config.Load(config.Sources{Jobs: f.Settings})
	m.OK(err)
	if diff := cmp.Diff(want, f.Jobs); diff != "" || c.KMS.KeyID != "k" {
		t.Error(diff, f.Settings.Keys())
	}
}

var badJobs = map[string]string{
	"    partiton_by: [a]\n":                    `job a: unknown key "partiton_by"`,
	"    on_invalid: quarantine\n":              `needs "quarantine"`,
	"    on_change: skip\n":                     "fail or replace",
	"    on_missing: delete\n":                  "keep or remove",
	"    min_sources: 1.5\n":                    "whole number",
	"    min_sources: -1\n":                     "whole number",
	"    one_run_at_a_time: maybe\n":            "true or false",
	"    max_invalid: 5\n":                      "from 0 to 1",
	"    null_texts: [007]\n":                   "in quotes",
	"    contract: absent.json\n":               "absent.json",
	"    name: b\n":                             "already defined",
	"  - {name: a, source: b, target: c}\n":     "same name",
	"  - {name: b, source: out/x, target: c}\n": "job b reads the target of job a",
	"job: x\n":                                `unknown key "job"`,
	"plugins:\n  vault:\n    path: ./x\n":     "which program is run",
	"storage:\n  routes: [\"file=other\"]\n ": "which program is run",
}

func TestAJobsDefaults(t *testing.T) {
	m := configtest.NewMachine(t)
	for more, want := range map[string]float64{"": 0.5, "    max_invalid: 0\n": 0} {
		f, err := Load(m.Write("jobs.yaml", jobText+more))
		m.OK(err)
		if got := f.Jobs[0].MaxInvalid; got != want {
			t.Errorf("%q gives %v, want %v", more, got, want)
		}
	}
}

func TestMistakesInAJobFile(t *testing.T) {
	m := configtest.NewMachine(t)
	for more, says := range badJobs {
		f, err := Load(m.Write("jobs.yaml", jobText+more))
		if err == nil {
			_, err = config.Load(config.Sources{Jobs: f.Settings})
		}
		m.Refused(err, says)
	}
}

func FuzzJobFile(f *testing.F) {
	for more := range badJobs {
		f.Add(jobText + more)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// "contract" would open a file that the text names.
		if strings.Contains(text, "contract") {
			return
		}
		file, err := parse("/jobs.yaml", []byte(text))
		if err == nil && (len(file.Jobs) == 0 || file.Jobs[0].Target == "") {
			t.Errorf("got %+v", file)
		}
	})
}

func TestVariablesInAJobsLocations(t *testing.T) {
	m := configtest.NewMachine(t)
	m.Write("orders.json", `{"name": "orders", "columns": [{"name": "id", "type": "int64"}]}`)
	t.Setenv("LAKE", "s3://lake")
	t.Setenv("FEED", "orders")
	t.Setenv("ODD", "${LAKE}")
	t.Setenv("EMPTY", "")
	f, err := Load(m.Write("jobs.yaml", `jobs: [{name: "${FEED}", source: "in/${ODD}/$FEED/$${FEED}",
  target: "${LAKE}/${FEED}/", on_invalid: quarantine, quarantine: "${LAKE}/_bad", contract: "${FEED}.json"}]`))
	m.OK(err)
	job := f.Jobs[0]
	got := []string{job.Name, job.Source, job.Target, job.Quarantine, job.Contract.Name}
	want := []string{"${FEED}", "in/${LAKE}/$FEED/${FEED}", "s3://lake/orders/", "s3://lake/_bad", "orders"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for target, says := range map[string]string{
		"${HOLONOMY_UNSET}/t": "HOLONOMY_UNSET, which is not set",
		"${EMPTY}/t":          "EMPTY, which is not set or is empty",
		"${LAKE:-x}/t":        "${NAME}",
		"${LAKE/t":            "${NAME}",
		"${}":                 "${NAME}",
	} {
		_, err := Load(m.Write("jobs.yaml", `jobs: [{name: a, source: in, target: "`+target+`"}]`))
		m.Refused(err, says)
	}
}
