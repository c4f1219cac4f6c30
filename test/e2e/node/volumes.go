package node

import (
	"context"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"planwright.dev/planwright/internal/simulator"
)

// startProvisioner gives every claim a volume, whatever its class.
func (n *Node) startProvisioner(ctx context.Context) error {
	factory := informers.NewSharedInformerFactory(n.client, 0)
	_, err := factory.Core().V1().PersistentVolumeClaims().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) {
			claim := obj.(*corev1.PersistentVolumeClaim)
			if err := n.provision(ctx, claim); err != nil {
				klog.ErrorS(err, "Cannot provision a volume", "claim", klog.KObj(claim))
			}
		},
	})
	factory.Start(ctx.Done())
	return err
}

// provision makes a local volume. Like a cloud's disk, and unlike a host path, it is root's until fsGroup says otherwise.
func (n *Node) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if claim.Spec.VolumeName != "" {
		return nil
	}
	dir := n.path("volumes", string(claim.UID))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	volume := simulator.VolumeFor(claim, corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: dir}})
	volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{name}},
		}}},
	}}
	_, err := n.client.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{})
	return err
}
