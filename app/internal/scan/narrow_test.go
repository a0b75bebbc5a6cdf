package scan

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
)

var accounts = must(contract.Parse([]byte(`{"name": "accounts", "columns": [
	{"name": "id", "type": "int64"}, {"name": "code", "type": "string", "lookup": true},
	{"name": "email", "type": "string", "tags": ["pii"], "lookup": true},
	{"name": "note", "type": "string", "encrypt": true}]}`)))

const accountGroups, accountsInGroup = 3, 12_000

// The codes rise, and the addresses are in no order. Each takes a few pages of a row group.
func codeOf(id int) string { return fmt.Sprintf("%06d%s", id, strings.Repeat("-", 100)) }

func emailOf(id int) string { return fmt.Sprintf("%06d@%s", id*7919%100_003, strings.Repeat("x", 100)) }

func noteOf(id int) string { return fmt.Sprintf("%d%s", id, strings.Repeat(".", 800)) }

// accountsLake has the file "day=1/a", with no compression.
func accountsLake(t *testing.T) (l *lake, size int64) {
	l = newLake(t)
	at := l.root.Join("day=1/a")
	keys := access.KeySettings{KeyID: "default", FooterKeyID: "default"}
	protection, _, err := access.Protect(accounts, nil, keys, at)
	plan := write.Plan{Protection: must(protection, err), RowGroupBytes: 1 << 30, Keys: l.keyring, Target: at}
	f := must(write.Create(l.Context(), plan, write.Place{Store: file.New(), At: at}))
	b := array.NewRecordBuilder(memory.NewGoAllocator(), schema.Arrow(accounts.Columns))
	for id := range accountGroups * accountsInGroup {
		b.Field(0).(*array.Int64Builder).Append(int64(id))
		for i, text := range []string{codeOf(id), emailOf(id), noteOf(id)} {
			b.Field(1 + i).(*array.StringBuilder).Append(text)
		}
		if (id+1)%500 == 0 {
			err = errors.Join(err, f.Write(b.NewRecordBatch()))
		}
		if (id+1)%accountsInGroup == 0 {
			err = errors.Join(err, f.Flush())
		}
	}
	must(f, err)
	must(f.Commit())
	return l, must(os.Stat(at.FilePath())).Size()
}

// A cost is all that a reader can learn of a read besides its rows.
type cost struct {
	Counts
	requests, bytes int64
}

// idsWhere reads every column. It pauses after each so many rows, as a slow client of the gateway does.
func (l *lake) idsWhere(where string, pauseAfter int, prepare func(*Scan)) (ids []int, _ cost) {
	l.Objects = l.Objects.NewClient()
	s, _, err := l.plan("day=1/a", "", where)
	must(s, err)
	if prepare != nil {
		prepare(s)
	}
	pause := errors.New("pause")
	for err = pause; errors.Is(err, pause); {
		room := pauseAfter
		_, err = s.Resume(l.Context(), int64(len(ids)), func(batch arrow.RecordBatch) error {
			defer batch.Release()
			for row, id := range batch.Column(0).(*array.Int64).Int64Values() {
				if room--; room == -1 && pauseAfter > 0 {
					return pause
				}
				ids = append(ids, int(id))
				for i, want := range []func(int) string{codeOf, emailOf, noteOf} {
					isMasked := s.view.IsMasked(contract.Path{batch.ColumnName(1 + i)})
					if !isMasked && batch.Column(1+i).ValueStr(row) != want(int(id)) {
						return fmt.Errorf("row %d has another row's %s", id, batch.ColumnName(1+i))
					}
				}
			}
			return nil
		})
	}
	if err != nil {
		l.Fatalf("%.200s: %v", where, err)
	}
	requests, bytes := l.Objects.Usage()
	return ids, cost{s.Counts(), requests, bytes}
}

func randomAccountFilter(r *rand.Rand, depth int) (string, func(id int) bool) {
	if depth > 0 && r.IntN(3) > 0 {
		leftSQL, left := randomAccountFilter(r, depth-1)
		rightSQL, right := randomAccountFilter(r, depth-1)
		if r.IntN(3) == 0 {
			return "(" + leftSQL + " AND " + rightSQL + ")", func(id int) bool { return left(id) && right(id) }
		}
		return "(" + leftSQL + " OR " + rightSQL + ")", func(id int) bool { return left(id) || right(id) }
	}
	n := r.IntN(accountGroups*accountsInGroup+2000) / 500 * 500 // where pages end
	n -= r.IntN(2)
	switch r.IntN(7) {
	case 0:
		return fmt.Sprintf("id = %d", n), func(id int) bool { return id == n }
	case 1:
		return fmt.Sprintf("code = '%s'", codeOf(n)), func(id int) bool { return id == n }
	case 2:
		return fmt.Sprintf("code >= '%s'", codeOf(n)), func(id int) bool { return id >= n }
	case 3:
		return fmt.Sprintf("code BETWEEN '%s' AND '%s'", codeOf(n), codeOf(n+1)),
			func(id int) bool { return id == n || id == n+1 }
	case 4:
		return fmt.Sprintf("day = %d", n%2), func(int) bool { return n%2 == 1 }
	}
	return fmt.Sprintf("email IN ('%s', 'nobody')", emailOf(n)), func(id int) bool { return id == n }
}

func TestReadingLessLosesNoRow(t *testing.T) {
	l, _ := accountsLake(t)
	r := rand.New(rand.NewPCG(3, 4))
	for range 25 {
		where, holds := randomAccountFilter(r, 2)
		var want []int
		for id := range accountGroups * accountsInGroup {
			if holds(id) {
				want = append(want, id)
			}
		}
		got, _ := l.idsWhere(where, r.IntN(2)*(1+len(want)/3), func(s *Scan) {
			s.budgets.group = []int64{s.budgets.group, 300 << 10}[r.IntN(2)]
		})
		if !slices.Equal(got, want) {
			t.Fatalf("%s: got %d rows, want %d", where, len(got), len(want))
		}
	}
}

func TestOneRowCostsLittleAndAllRowsFewRequests(t *testing.T) {
	l, size := accountsLake(t)
	for where, most := range map[string]cost{
		"email = '" + emailOf(20_000) + "'": {Counts{1, 1, 2}, 12, size / 10},
		"email = '050000@absent'":           {Counts{1, 0, 3}, 4, size / 100},
		"code = '" + codeOf(20_000) + "'":   {Counts{1, 1, 2}, 12, size / 10},
		"email BETWEEN '05!' AND '05#'":     {Counts{1, 3, 0}, 4, size / 8}, // only the e-mail addresses
		"email <> ''":                       {Counts{1, 3, 0}, 1 + 3*4, size},
	} {
		_, got := l.idsWhere(where, 0, nil)
		if got.Counts != most.Counts || got.requests > most.requests || got.bytes > most.bytes {
			t.Errorf("%.30s: it cost %+v, want at most %+v", where, got, most)
		}
	}
}

// Each filter is tried with the value of a hidden row, or a masked one, and with a value that no row has.
func TestHiddenValuesChangeNoCost(t *testing.T) {
	l, _ := accountsLake(t)
	l.HashSecret = []byte("0123456789abcdef")
	r := rand.New(rand.NewPCG(5, 6))
	for _, c := range []struct{ rules, columns string }{
		{`"global_row_filters": ["id < 5000"], "tag_masks": {"pii": "PLAINTEXT"}`, "code email"},
		{`"column_masks": {"email": "HASH", "code": "REDACT"}`, "code email"},
	} {
		p := must(policy.Parse([]byte(`{"principals": {"p": {` + c.rules + `}}}`)))
		l.Grant = must(access.Authorize(p, access.Reader{Verified: true, Principals: []string{"p"}}))
		for column := range strings.FieldsSeq(c.columns) {
			for range 2 {
				value := map[string]func(int) string{"code": codeOf, "email": emailOf}[column](5000 + r.IntN(6000))
				where := []string{"%s = '%s'", "%s = '%s' AND id > 7"}[r.IntN(2)]
				hitRows, hit := l.idsWhere(fmt.Sprintf(where, column, value), 0, nil)
				missRows, miss := l.idsWhere(fmt.Sprintf(where, column, value+"!"), 0, nil)
				if hitRows != nil || missRows != nil || hit != miss {
					t.Errorf("%s, %s: %v for %+v, against %v for %+v", c.rules, column, hitRows, hit, missRows, miss)
				}
			}
		}
	}
}
