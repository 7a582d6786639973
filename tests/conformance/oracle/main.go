package main

import (
	_ "github.com/aws/karpenter-provider-aws/pkg/providers/instance/filter"
	_ "github.com/aws/karpenter-provider-aws/pkg/providers/instancetype"
	_ "sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	_ "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	_ "k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	_ "k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	_ "k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	_ "k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"
	_ "k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeaffinity"
	_ "k8s.io/kubernetes/pkg/scheduler/framework/plugins/tainttoleration"
	_ "k8s.io/kubernetes/plugin/pkg/admission/limitranger"
	_ "k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	_ "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
)

func main() {}
