package replication

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

// The ledger lists the lines that have lived in a cluster. It is spread over 16 ConfigMaps,
// which subscribers read too, so its format must not change.
const (
	ledgerLabel  = "planwright.dev/replication-ledger"
	shardPrefix  = "planwright-ledger-"
	entryPresent = "present"
	// tombstonePrefix is followed by the time of the deletion.
	tombstonePrefix = "deleted "
	// subscriberKey is listed, like a line, by a cluster that subscribes to another.
	subscriberKey = "0"

	tombstoneLifetime = 30 * 24 * time.Hour
)

// ledgerKey names an Instance's line. It covers the name, so that no source can speak for a line elsewhere.
func ledgerKey(instance *kudo.Instance) string {
	sum := sha256.Sum256([]byte(instance.Namespace + "/" + instance.Name + "/" + plan.Line(instance)))
	return hex.EncodeToString(sum[:16])
}

func shardOf(key string) string { return shardPrefix + key[:min(1, len(key))] }

func isTombstone(entry string) bool { return strings.HasPrefix(entry, tombstonePrefix) }

// census is what is known about the lines of one shard.
type census struct {
	// alive are in the cluster now. deleted were seen to go, and have no tombstone yet.
	alive, deleted sets.Set[string]
	// subscribed is true if the cluster has a ReplicationSource. Only then can a line come back, so
	// only then are living lines listed: one that is deleted while the controller is down shows by its absence.
	subscribed bool
	// wiped is true if the lines that went unseen did so with their CRD, which deletes nothing elsewhere.
	wiped bool
	now   time.Time
	// mayReturn reports whether some source offers the line, or cannot be asked.
	mayReturn func(key string) bool
}

// settle returns the entries that a shard should have.
func (c *census) settle(stored map[string]string) map[string]string {
	entries := map[string]string{}
	maps.Copy(entries, stored)
	tombstone := tombstonePrefix + c.now.UTC().Format(time.RFC3339)
	for key, entry := range stored {
		switch deletedAt, err := time.Parse(tombstonePrefix+time.RFC3339, entry); {
		case c.alive.Has(key):
			if isTombstone(entry) {
				delete(entries, key)
			}
		case !isTombstone(entry) && c.wiped:
			delete(entries, key)
		case !isTombstone(entry):
			entries[key] = tombstone
		case err == nil && c.now.Sub(deletedAt) > tombstoneLifetime && !c.mayReturn(key):
			delete(entries, key)
		}
	}
	for key := range c.deleted {
		if !isTombstone(entries[key]) {
			entries[key] = tombstone
		}
	}
	if c.subscribed {
		for key := range c.alive {
			entries[key] = entryPresent
		}
	}
	return entries
}
