package table

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// The table properties that Holonomy keeps.
const (
	// encryptedKey lists, as JSON, the paths of the leaves that are to be encrypted.
	encryptedKey = "holonomy.encryptedColumns"
	// contractKey names the contract that the table was made from, if any.
	contractKey = "holonomy.contract"
)

// A Shape is what a write brings to a table.
type Shape struct {
	// Protection has every column, in the types that a table stores.
	access.Protection
	// PartitionBy is as a job names them.
	PartitionBy []string
	// KeepsState is set for a job, which only a table that others cannot write is safe for.
	KeepsState bool
}

// ShapeOf refuses a type that Delta lacks. With no partitionBy, the partitions are the table's own.
func (t *Table) ShapeOf(p access.Protection, partitionBy []string) (Shape, error) {
	stored := *p.Contract
	var err error
	stored.Columns, err = delta.Stored(stored.Columns)
	if err != nil {
		return Shape{}, err
	}
	p.Contract = &stored
	if len(partitionBy) == 0 {
		partitionBy = t.PartitionBy()
	}
	return Shape{Protection: p, PartitionBy: partitionBy}, nil
}

// Check refuses a shape that the table cannot take, and warns of what taking it will change.
func (t *Table) Check(s Shape) error {
	if err := t.State.CheckWritable(); err != nil {
		return fmt.Errorf("the Delta table %s: %w", t.Root(), err)
	}
	after, err := t.fit(t.State.Head, s)
	if err != nil || !t.State.Exists() {
		return err
	}
	if !t.State.Protocol.IsOurs() && after.Protocol.IsOurs() {
		t.Warn(t.takeoverWarning())
	}
	wasEncrypted, isEncrypted := encryptedIn(t.State.Head), encryptedIn(after)
	columns, err := t.State.Metadata.Columns()
	for _, leaf := range contract.Leaves(columns) {
		if len(t.State.Files) > 0 && isEncrypted[leaf.Path.Key()] && !wasEncrypted[leaf.Path.Key()] {
			t.Warn(fmt.Sprintf("column %q becomes encrypted, and the table's older files and "+
				"their statistics still hold it in plaintext", leaf.Path.String()))
		}
	}
	return err
}

func (t *Table) takeoverWarning() string {
	return fmt.Sprintf("the Delta table %s gains the writer feature %s: other engines will still read it, "+
		"and will stop writing it", t.Root(), delta.OwnFeature)
}

// fit returns the head that a table, which may not yet exist, needs for a shape.
func (t *Table) fit(head delta.Head, s Shape) (delta.Head, error) {
	partitions, periods := s.partitions()
	if head.Metadata.ID == "" {
		head = t.newHead(partitions)
		head.Metadata.Configuration[contractKey] = s.Contract.Name
	} else if err := t.checkCompatible(head, s); err != nil {
		return head, err
	}
	var encrypted []contract.Path
	for _, leaf := range s.Leaves {
		if leaf.Encrypted {
			encrypted = append(encrypted, leaf.Path)
		}
	}
	if s.KeepsState {
		head.Protocol = head.Protocol.Owned()
	}
	head = withPeriods(head, periods)
	head, err := withEncrypted(head, encrypted).WithColumns(s.columns())
	if err != nil {
		return head, err
	}
	return withStatsColumns(head)
}

func (t *Table) newHead(partitionBy []string) delta.Head {
	var id [16]byte
	rand.Read(id[:])
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // a UUID of version 4
	return delta.Head{Protocol: delta.Protocol{}.Owned(), Metadata: delta.Metadata{
		ID:               scalar.Type{Kind: scalar.UUID}.Format(scalar.Value{Bytes: string(id[:])}),
		Format:           delta.Format{Provider: "parquet", Options: map[string]string{}},
		PartitionColumns: append([]string{}, partitionBy...),
		CreatedTime:      new(t.now()),
		Configuration:    map[string]string{},
	}}
}

// checkCompatible judges a contract as 'contract diff' does, by what the table knows of the one before it.
func (t *Table) checkCompatible(head delta.Head, s Shape) error {
	if partitions, _ := s.partitions(); !slices.Equal(head.Metadata.PartitionColumns, partitions) {
		return ports.Errorf(ports.ErrInvalid, "the table %s is partitioned by %q, and not by %q; say the same, "+
			"or load a new table", t.Root(), head.Metadata.PartitionColumns, partitions)
	}
	columns, err := head.Metadata.Columns()
	if err != nil {
		return err
	}
	encrypted := map[string]bool{}
	for _, leaf := range s.Leaves {
		encrypted[leaf.Path.Key()] = leaf.Encrypted
	}
	from := &contract.Contract{Columns: bare(nil, columns, encryptedIn(head))}
	to := &contract.Contract{Columns: bare(nil, s.columns(), encrypted)}
	if head.Metadata.Configuration[contractKey] == "" {
		requireOnlyWhatBothDo(from.Columns, to.Columns)
	}
	edits, err := drift.Diff(from, to, nil, "")
	var refused []string
	for _, edit := range edits {
		if edit.Breaking {
			refused = append(refused, edit.String())
		} else if edit.Kind == drift.Retyped {
			refused = append(refused, edit.String()+", which most engines could not read in a Delta table")
		}
	}
	if refused != nil {
		return ports.Errorf(ports.ErrInvalid, "contract %q would be a breaking change of the table %s: %s; "+
			"keep the table's columns as they are, or load a new table", s.Contract.Name, t.Root(),
			strings.Join(refused, "; "))
	}
	return err
}

// bare returns columns with only what a table's log says of them.
func bare(parent contract.Path, columns []contract.Column, encrypted map[string]bool) (out []contract.Column) {
	for _, c := range columns {
		path := parent.Child(c.Name)
		out = append(out, contract.Column{
			Name: c.Name, Type: c.Type, Required: c.Required, Encrypt: encrypted[path.Key()],
			Children: bare(path, c.Children, encrypted),
		})
	}
	return out
}

// requireOnlyWhatBothDo lets a contract be stricter than a table that came from none.
func requireOnlyWhatBothDo(table, own []contract.Column) {
	nullable := map[string]bool{}
	for path, c := range contract.Walk(table) {
		nullable[path.Key()] = !c.Required
	}
	for path, c := range contract.Walk(own) {
		c.Required = c.Required && !nullable[path.Key()]
	}
}

func encryptedPaths(head delta.Head) (paths []contract.Path) {
	// If the list is damaged, each file's own footer still keeps its encrypted columns out of the log.
	_ = json.Unmarshal([]byte(head.Metadata.Configuration[encryptedKey]), &paths)
	return paths
}

// encryptedIn returns the leaves that the table encrypts, by their paths' keys.
func encryptedIn(head delta.Head) map[string]bool {
	keys := map[string]bool{}
	for _, path := range encryptedPaths(head) {
		keys[path.Key()] = true
	}
	return keys
}

// withEncrypted returns the head of a table that encrypts these leaves too, and that others therefore cannot write.
func withEncrypted(head delta.Head, leaves []contract.Path) delta.Head {
	known := encryptedIn(head)
	added := slices.DeleteFunc(slices.Clone(leaves), func(leaf contract.Path) bool { return known[leaf.Key()] })
	if len(leaves) > 0 {
		head.Protocol = head.Protocol.Owned()
	}
	if len(added) == 0 {
		return head
	}
	text, _ := json.Marshal(append(encryptedPaths(head), added...)) // strings always encode
	properties := map[string]string{}
	maps.Copy(properties, head.Metadata.Configuration)
	properties[encryptedKey] = string(text)
	head.Metadata.Configuration = properties
	return head
}

// headActions returns those that turn one head into another.
func headActions(from, to delta.Head) (actions []delta.Action) {
	if !reflect.DeepEqual(from.Protocol, to.Protocol) {
		actions = append(actions, delta.Action{Protocol: &to.Protocol})
	}
	if !reflect.DeepEqual(from.Metadata, to.Metadata) {
		actions = append(actions, delta.Action{Metadata: &to.Metadata})
	}
	return actions
}
