package table

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// An Attempt is one try at a change. Its files are written in their final places,
// where they count for nothing until a commit names them.
type Attempt struct {
	// Source and Generation are set for a job's load.
	Source     string
	Generation int
	// Token is random.
	Token string
}

// NewAttempt takes a source's id and the generation that is to be made, or nothing.
func NewAttempt(source string, generation int) Attempt {
	return Attempt{Source: source, Generation: generation, Token: strings.ToLower(rand.Text()[:12])}
}

var attemptsFile = regexp.MustCompile(`(?:^|/)part-(?:([0-9a-f]{32})-([0-9]{1,9})-)?([a-z2-7]{12})-[0-9]+\.parquet$`)

// attemptOf reverses [Table.Place].
func attemptOf(name string) (a Attempt, isOurs bool) {
	match := attemptsFile.FindStringSubmatch(name)
	if match == nil {
		return a, false
	}
	generation, _ := strconv.Atoi(match[2]) // 0 if there is none
	return Attempt{Source: match[1], Generation: generation, Token: match[3]}, true
}

// Place returns where an attempt's nth file goes. It is safe for concurrent use.
func (t *Table) Place(a Attempt, directory string, n int) write.Place {
	name := a.Token
	if a.Source != "" {
		name = fmt.Sprintf("%s-%d-%s", a.Source, a.Generation, a.Token)
	}
	return write.Place{Store: t.store, At: t.Root().Join(fmt.Sprintf("%spart-%s-%05d.parquet", directory, name, n))}
}

// Discard removes files that no commit names, even if ctx is done. What it misses, a vacuum removes.
// It is safe for concurrent use.
func (t *Table) Discard(ctx context.Context, files ...ports.Location) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	for _, at := range files {
		_ = t.store.Delete(ctx, at)
	}
}

// abandonedDomain lists the tokens of attempts whose files were removed before any commit named them.
const abandonedDomain = "holonomy.abandoned"

func abandoned(s *delta.State) (tokens []string) {
	_ = json.Unmarshal([]byte(s.Domains[abandonedDomain]), &tokens) // most tables have none
	return tokens
}

// abandon returns the action after which some attempts can never commit, so that their files may go.
func abandon(s *delta.State, tokens []string) delta.Action {
	const remembered = 10_000
	all := append(abandoned(s), tokens...)
	text, _ := json.Marshal(all[max(0, len(all)-remembered):]) // strings always encode
	return delta.Action{Domain: &delta.Domain{Name: abandonedDomain, Configuration: string(text)}}
}

func (a Attempt) checkNotAbandoned(s *delta.State) error {
	if strings.Contains(s.Domains[abandonedDomain], `"`+a.Token+`"`) {
		return ports.Errorf(ports.ErrChanged, "its files were taken for those of a dead writer, and removed")
	}
	return nil
}

func (t *Table) nameOf(at ports.Location) string { return strings.TrimPrefix(at.Path, t.Root().Path) }

// addOf describes a new file. Nothing of a leaf that the table encrypts, or that the footer hides, goes into the log.
func (t *Table) addOf(head delta.Head, f write.Written, partitionValues map[string]*string, sources runs) *delta.Add {
	encrypted := encryptedIn(head)
	stats := slices.DeleteFunc(slices.Clone(f.Stats), func(leaf parquet.LeafStats) bool {
		return f.FooterEncrypted || encrypted[leaf.Path.Key()] ||
			slices.Contains(head.Metadata.PartitionColumns, leaf.Path[0])
	})
	if partitionValues == nil {
		partitionValues = map[string]*string{}
	}
	return &delta.Add{
		Path: delta.PathOf(t.nameOf(f.At)), PartitionValues: partitionValues, Size: f.Bytes,
		ModificationTime: t.now(), DataChange: true, Stats: delta.FormatStats(f.Rows, stats), Tags: sources.tags(),
	}
}

// addsOf describes the files of a write, all of whose rows come from one source or from none.
func (t *Table) addsOf(
	head delta.Head, s Shape, files []write.DataFile, source string,
) (adds []delta.Action, err error) {
	names, _ := s.partitions()
	partitions := slices.DeleteFunc(s.columns(), func(c contract.Column) bool {
		return !slices.Contains(names, c.Name)
	})
	for _, f := range files {
		values := map[string]*string{}
		for _, c := range partitions {
			values[c.Name], err = delta.FormatPartitionValue(c, f.Values[c.Name])
			if err != nil {
				return nil, err
			}
		}
		adds = append(adds, delta.Action{Add: t.addOf(head, f.Written, values, runs{{source, f.Rows}})})
	}
	return adds, nil
}
