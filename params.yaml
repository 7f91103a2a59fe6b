# Every setting. `upturn check` validates this file, and `upturn run -S key=value` changes it.
format: 1
seed: 0                     # of training and sampling; env.seed chooses the tasks

model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct  # on the Hugging Face Hub, or a folder
  revision: null            # a commit or tag; null keeps the one first downloaded
  start: null               # an adapter, model folder or checkpoint to start from
  actions: tags             # tags, or native for the chat template's tool calls
  tuning: lora              # lora or full
  lora_rank: 32             # of the adapter
  lora_alpha: 64            # its output is scaled by this over the rank
  device: auto              # auto, cpu or cuda; CUDA_VISIBLE_DEVICES chooses among GPUs
  precision: auto           # auto, fp32 or bf16
  kernels: true             # false does without upturn's fused kernels for CPUs
  pass_tokens: 1024         # tokens in one forward pass; lower it to save memory
  vision: null              # true loads the vision encoder of a model that also works without it
  image_tiles: false        # true lets SmolVLM cut each image into tiles, at up to 17 times the tokens

sampler:
  name: local               # local or vllm
  lockstep: true            # local: equal runs give equal bytes; false lets each episode go at its own pace
  replicas: 1               # vllm servers, or with Ray, local samplers too
  tensor_parallel: 1        # GPUs for each server; the rest is for vllm too, but for importance_cap
  own_gpus: false           # true gives the servers other GPUs than the trainer's
  url: null                 # a server that is running; null starts them
  program: null             # the vllm command; null takes that of `upturn vllm install`
  arguments: []             # more arguments for it
  gpu_share: 0.5            # of the GPU's memory
  sleep: false              # true frees that memory while the trainer works
  seconds: 900.0            # to wait for its start, or for one reply
  max_gap: 0.15             # stop if its log-probabilities are further than this from the trainer's
  importance_cap: 2.0       # the greatest weight that makes up for that gap, for bf16's, or for rl.staleness

trainer:
  ranks: 1                  # processes that share each batch, with a GPU each
  strategy: ddp             # ddp, or fsdp to shard the weights too
  checkpoint_activations: false  # true computes each layer twice, to save memory

ray:
  address: null             # null uses no Ray; local starts it here; auto or HOST:PORT joins a cluster
  environments: 2           # actors; 0 keeps them in the stage's process, as for scorers
  scorers: 1                # actors that compute rewards
  sampler: true             # its replicas are actors
  trainer: true             # its ranks are actors, if there are several
  retries: 3                # of an episode, a reply or a score whose actor is lost
  seconds: 600.0            # to wait for room for an actor

# Other models by name, such as big: {use: endpoint, url: "https://host/v1", model: its-name, key_env: ITS_KEY}.
models: {}

env:
  name: sql                 # a built-in environment, or module:Class
  source: null              # a SQLite file or dump, CSV files, Spider, BIRD or postgresql://; null generates databases
  questions: null           # your own questions and gold queries; null reads the folder's, or synthesises
  columns: {}               # of the questions, where their names are unusual, such as {question: Frage}
  allow_tables: []          # such as [orders, sales.*]; empty allows all
  exclude_tables: []        # the agent sees none of these
  allow_columns: []         # such as [customer.id, customer.city]; a table that is named here shows no others
  exclude_columns: []       # such as [customer.email, "*password*"]
  decimal_mark: null        # "." or ",", for CSV files that leave it in doubt
  data_version: null        # a query; tasks are made again when its result on the server changes
  seed: 0                   # of the tasks and their splits
  databases: 150            # how many to generate when there is no source
  queries: 1800             # how many to synthesise, over all databases
  phrasings: 2              # tasks for each query, up to 3
  split_by: null            # query or database; null is database if they are generated, else query
  validation_share: 0.15    # of the tasks
  test_share: 0.2           # of the tasks
  match: strict             # strict, spider or bird
  show_schema: false        # true puts the schema in the prompt
  propose: false            # true adds a tool with which the agent names the columns that it will use
  shown_rows: 3             # of a query's result
  teacher_tries: 0.05       # the share of demonstrations that try the query before submitting it
  query_seconds: 30.0       # this and the next three limit one query
  query_steps: 100000000    # of SQLite's virtual machine
  query_rows: 200000        # of its result
  query_megabytes: 512      # of its memory
  wrappers: []              # such as [{use: retry, attempts: 3}]
  waive: []                 # rules of the contract that `upturn check` is not to test

synthesis:
  steps: []                 # such as [{use: propose, model: big}, {use: difficulty}, {use: paraphrase, model: big}]

episode:
  max_turns: 4              # replies of the model
  max_reply_tokens: 72      # a reply that is cut here ends its episode
  max_tokens: 2048          # the whole context
  max_images: null          # older images leave the context; null keeps all
  keep_opening_images: true  # those of the first messages stay, and do not count
  tool_seconds: 120.0       # for one call
  concurrency: 128          # episodes played at once
  max_starting: null        # environments that open at once; null sets no limit of its own
  warm: 0                   # more that are opened ahead, and wait for a place; not in lockstep
  max_grading: null         # verdicts at once
  max_error_share: 0.25     # stop if more episodes than this end in an infrastructure error or unscored

sft:
  demonstrations: 128       # 0, with no logs, skips the cold start
  teacher: null             # one of models; null is the environment's script
  logs: []                  # files or folders of your own conversations: OpenAI messages, ShareGPT, tau-bench
  columns: {}               # where their names are unusual, such as {messages: request.history}
  min_reward: 1.0           # of logs that have a reward; null keeps them all
  conversations: null       # at most so many of the logs, chosen at random
  balance_tags: true        # demonstrate rare kinds of task as often as common ones
  epochs: 1                 # over the demonstrations and logs
  batch: 4                  # episodes in a step
  cluster: 1                # demonstrations about one database that stay together, to share its schema
  optimizer: muon           # muon (for lora) or adamw
  learning_rate: 0.005      # at its peak; it rises over 5% of the steps, then falls to 0
  checkpoint_every: 20      # steps

rl:
  recipe: softmax_shaped    # see `upturn recipes`; or the path of your own
  steps_per_round: 14       # steps between two versions in DVC
  sampled_tokens: null      # training ends once so many are sampled, and the rate falls to a tenth over them
  tasks_per_step: 8         # each gets a group of episodes
  group_size: 6             # episodes of each task
  temperature: 1.1          # of sampling in training
  staleness: null           # above 0, sampling goes on during updates, at most so many behind; null is the recipe's
  optimizer: muon           # muon (for lora) or adamw
  learning_rate: 0.0009     # at its peak; adamw wants about a fifth of muon's
  warmup_steps: 0           # the rate rises over this many
  decay_steps: 42           # the rate falls to a tenth over this many steps; null keeps it
  max_grad_norm: 1.0        # a longer gradient is shortened to this
  checkpoint_every: 1       # steps
  # Changes to the recipe's parts, such as rewards: {turn_cost: {weight: 0.1}} or loss: {kl: {weight: 0.02}}.
  phases: null              # a list replaces the recipe's, such as [{steps: 10, loss: {kl: {weight: 0.1}}}, {}]
  demonstrations: {}        # which episodes the cold start learns from
  curriculum: {}            # which tasks are played
  horizon: {}               # turns for each task; null removes the recipe's, as for replay
  agent: {}                 # how an episode goes
  roles: {}                 # which model plays each role
  library: {}               # lessons or skills for the prompt
  explorer: {}              # which episodes a task gets
  rewards: {}               # their weighted sum is the reward
  replay: {}                # which old episodes return
  annotate: {}              # what a model adds to episodes, such as a critic's values
  credit: {}                # from rewards to advantages
  select: null              # what is trained on; a list replaces the recipe's, as for adjust
  adjust: null              # changes to a whole step's advantages
  loss: {}                  # its terms, by name
  update: {}                # epochs and mini-batches

validation:
  every: null               # steps; null never validates
  tasks: 100                # null takes all that are not reserved for promotion
  patience: null            # stop after this many validations with no gain
  keep: best                # best or last

health:
  window: 5                 # steps
  collapse_share: 0.1       # of the first window's entropy or spread of rewards
  entropy_collapse: warn    # when entropy falls to that share; warn, stop or ignore, as for the next three
  reward_collapse: warn     # when the spread within groups falls to that share
  no_signal: warn           # when no group of a window has an advantage
  overfitting: warn         # the reward rises while validation falls

evaluation:
  split: test               # tune on validation
  tasks: 200                # null takes all
  samples: 1                # episodes of each task, for pass@k and votes
  temperature: 0.0          # 0 takes the likeliest token
  blank_observations: false  # true also plays the final policy with the tools' replies hidden; images hides only those
  verifier: null            # one of models, to pick the best sample; null is the one that the recipe trains, if any
  baselines: []             # models to play the same tasks
  sets: {}                  # more test sets, as changes to env, such as {hard: {source: hard.jsonl}}

promotion:
  automatic: false          # true tries the policy against the champion after every run, as schedules always do
  name: null                # in MLflow's registry; null is the project's
  tasks: 400                # null takes all that are reserved
  guarded_tags: []          # a policy that loses on one of these is not promoted
  tolerance: 0.0            # the fall in success that is no loss

workers:
  pools:                    # the Prefect work pool of each stage; null runs it here
    synthesize: null
    sft: null
    rollout: null
    score: null
    update: null
    evaluate: null
  remote: null              # the DVC remote through which their files travel; null needs a shared disk
  retries: 3                # after a worker dies
  silent_seconds: 120.0     # a stage that gives no sign for this long is taken for dead
  queue_seconds: 43200.0    # to wait for a free worker

# `upturn run --rounds N` rewrites this.
rounds:
  "1":
    start: sft
  "2":
    start: rounds/1/update
  "3":
    start: rounds/2/update
