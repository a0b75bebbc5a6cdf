package holonomy

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/app/batch"
)

const jobText = "purpose: p\nkms:\n  key_id: k\njobs:\n  - name: a\n    source: in\n    target: out\n"

func TestAJobFileSavedOnWindows(t *testing.T) {
	m := newMachine(t)
	text := jobText + "    partition_by: day\n    on_invalid: Quarantine\n    quarantine: bad\n    max_invalid: 5%\n    file_size: 1MiB\n    null_texts: [NA]\n"
	f, err := LoadJobs(m.write("jobs.yaml", "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")))
	m.ok(err)
	want := []batch.Job{{Name: "a", Purpose: "p", Source: "in", Target: "out", Dir: m.work, PartitionBy: []string{"day"}, Quarantine: "bad", MaxInvalid: 0.05, FileBytes: 1 << 20, NullTexts: []string{"NA"}}}
	if diff := cmp.Diff(want, f.Jobs); diff != "" || m.configure(WithJobFile(f)).KeyID != "k" {
		t.Error(diff, f.Configured)
	}
}

var badJobs = map[string]string{
	"    partiton_by: [a]\n":                  `job a: unknown key "partiton_by"`,
	"    on_invalid: quarantine\n":            `needs "quarantine"`,
	"    on_change: skip\n":                   "fail or replace",
	"    one_run_at_a_time: maybe\n":          "true or false",
	"    max_invalid: 5\n":                    "from 0 to 1",
	"    null_texts: [007]\n":                 "in quotes",
	"    contract: absent.json\n":             "absent.json",
	"    name: b\n":                           "already defined",
	"  - {name: a, source: b, target: c}\n":   "same name",
	"job: x\n":                                `unknown key "job"`,
	"plugins:\n  vault:\n    path: ./x\n":     "which program is run",
	"storage:\n  routes: [\"file=other\"]\n ": "which program is run",
}

func TestMistakesInAJobFile(t *testing.T) {
	m := newMachine(t)
	for more, says := range badJobs {
		f, err := LoadJobs(m.write("jobs.yaml", jobText+more))
		if err == nil {
			err = m.loadError(WithJobFile(f))
		}
		m.refused(err, says)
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
		if file, err := parseJobs("/jobs.yaml", []byte(text)); err == nil && (len(file.Jobs) == 0 || file.Jobs[0].Target == "") {
			t.Errorf("got %+v", file)
		}
	})
}

func TestVariablesInAJobsLocations(t *testing.T) {
	m := newMachine(t)
	m.write("orders.json", `{"name": "orders", "columns": [{"name": "id", "type": "int64"}]}`)
	t.Setenv("LAKE", "s3://lake")
	t.Setenv("FEED", "orders")
	t.Setenv("ODD", "${LAKE}")
	t.Setenv("EMPTY", "")
	f, err := LoadJobs(m.write("jobs.yaml", `jobs: [{name: "${FEED}", source: "in/${ODD}/$FEED/$${FEED}",
  target: "${LAKE}/${FEED}/", on_invalid: quarantine, quarantine: "${LAKE}/_bad", contract: "${FEED}.json"}]`))
	m.ok(err)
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
		_, err := LoadJobs(m.write("jobs.yaml", `jobs: [{name: a, source: in, target: "`+target+`"}]`))
		m.refused(err, says)
	}
}
