# The paper's COCO recipe, on mmdet's 1x schedule and runtime.
_base_ = ['mmdet::_base_/schedules/schedule_1x.py', 'mmdet::_base_/default_runtime.py', 'plugin.py']

optim_wrapper = dict(
    constructor='EViTOptimWrapperConstructor',
    optimizer=dict(_delete_=True, type='AdamW', lr=1e-4, weight_decay=0.05),
    paramwise_cfg=dict(norm_decay_mult=0.0, bias_decay_mult=0.0),
)

# On data with COCO's classes, this hook accumulates gradients up to the recipe's effective batch
# size, on any number of GPUs. It replaces ParamSchedulerHook, so warm-up counts optimizer steps.
default_hooks = dict(param_scheduler=dict(type='EViTEffectiveBatchHook'))
recipe = dict(
    total_batch_size=16,
    dataset=dict(type='CocoDataset'),
    paper=dict(  # sets nothing: the log's header compares the run with it
        annotations='instances_train2017.json',
        epochs=12,
        size='1333x800',
        optimizer='AdamW',
        learning_rate=1e-4,
        weight_decay=0.05,
        max_keys=None,
    ),
)
